"""Files to batches: finding logs, knowing them again, reading them once, merging them by time."""
