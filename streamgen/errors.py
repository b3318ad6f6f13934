"""Failures that are the user's to mend. Each message names the cause and the way out."""


class StreamgenError(Exception):
    """Something could not be done; the command exits with 1."""


class UsageError(StreamgenError):
    """A setting or an argument is wrong; the command exits with 2."""
