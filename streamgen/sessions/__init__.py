"""Hits to closed sessions, on the log's clock, and sessions to frames."""
