"""Questions and their answers, the same from a daemon as from a saved state."""
