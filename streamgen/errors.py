"""Failures that are the user's to mend. Each message names the cause and the way out."""

TOO_MANY_TASKS = (
    "The system refused another process or thread. Raise its limit: `ulimit -u`, a service's TasksMax, or a "
    "container's --pids-limit."
)


class StreamgenError(Exception):
    """Something could not be done; the command exits with 1."""


class UsageError(StreamgenError):
    """A setting or an argument is wrong; the command exits with 2."""
