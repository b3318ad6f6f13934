"""Settings of the whole process, for speed. Only the command makes them: a library leaves its host's process alone."""

import atexit
import ctypes
import gc
import os
import resource
import sys
from contextlib import suppress
from importlib.util import LazyLoader, find_spec, module_from_spec

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_FREED_MEMORY_KEPT, _LARGEST_REUSED = 256 << 20, 32 << 20  # bytes
# scipy touches every part of numpy, and so imports a Fortran parser. river's drift detectors import scipy's statistics.
_SELDOM_USED = ("numpy.f2py", "numpy.testing", "scipy.stats")


def tune_process() -> None:
    # Reading and learning have a thread each; BLAS's own threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(0.00005)  # the reader needs the interpreter briefly between kernels, and should not wait
    gc.set_threshold(250_000)  # more objects than the imports make: collections among those find nothing
    with suppress(ValueError, OSError):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


class QuickExit:
    """Ends a command that has succeeded without taking every module apart, which is slow with numba among them.

    Make it first. Threads are still waited for, and the libraries that are loaded later still clean up.
    """

    def __init__(self) -> None:
        self.has_succeeded = False
        atexit.register(self._exit)

    def _exit(self) -> None:
        if self.has_succeeded:
            sys.stderr.flush()
            os._exit(0)


def tune_for_reading() -> None:
    """For a command that goes through a log once, and ends. It comes before numpy is imported."""
    _reuse_freed_memory()
    _put_off_unused_imports()


def _reuse_freed_memory() -> None:
    """glibc would hand each large array back to the system, which must then clear the memory again for the next."""
    with suppress(AttributeError):  # other C libraries have no such options
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_TRIM_THRESHOLD, _FREED_MEMORY_KEPT)
        set_option(_M_MMAP_THRESHOLD, _LARGEST_REUSED)


def _put_off_unused_imports() -> None:
    """These modules then load when they are used."""
    for name in _SELDOM_USED:
        if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            package, _, part = name.rpartition(".")
            setattr(sys.modules[package], part, module)
