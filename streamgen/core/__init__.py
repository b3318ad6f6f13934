"""The one core. It takes batches and gives results, and touches no file, socket or clock."""
