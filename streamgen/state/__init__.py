"""The state folder: its lock and its checkpoints."""
