"""What people read off a model: descriptions, identities, changes, history, recommendations."""
