"""What a path that a user gave stands for, and who may read the files that streamgen makes."""

import os

PRIVATE, FOR_ANYONE = 0o600, 0o666  # modes of a new file


def is_stream(path: str) -> bool:
    """A pipe or a device. It cannot be read twice, followed or replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def output_path(given: str | os.PathLike[str]) -> str:
    """A URL is left as it is, unless it names a local file."""
    return os.fspath(given).removeprefix("file://")
