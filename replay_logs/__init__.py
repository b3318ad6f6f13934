"""Synthetic logs, and the code that makes them."""
