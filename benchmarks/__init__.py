"""Timings of everything that users call. See docs/performance.md."""
