"""Bytes to columns: every line ends as a page view or as a skip with a reason."""
