"""Thin drivers that connect files and a state to the core."""
