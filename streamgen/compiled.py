"""How kernels are compiled.

Kernels allocate nothing and hold no lock, so they run beside each other and skip reference counting.
They check no bounds unless NUMBA_BOUNDSCHECK=1.
"""

import logging
import mmap
import os
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import parse_assembly
from numba.core import caching, config, event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = str(Path(__file__).parent.parent)
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_IMPORT = re.compile(r"\nfrom (streamgen[\w.]*) import (\([^)]*|.*)")
_COMPILING = "Compiling for this machine. That takes some seconds"
_KEPT, _NOT_KEPT = "is kept for next time", "cannot be kept until NUMBA_CACHE_DIR names a writable folder"
_ANNOUNCED, _WARNED = range(2)
_has_said = mmap.mmap(-1, 2)  # flags that are shared with any forked process


def _say_once(flag: int, message: str) -> None:
    if not _has_said[flag]:
        _has_said[flag] = True
        logging.getLogger("streamgen").info(message)


@cache
def _source(module: str) -> tuple[int, list[str]]:
    """A checksum of one of the package's modules, and what it imports. Nothing for a name that is no module."""
    path = os.path.join(_ROOT, *module.split("."))
    files = [file for file in (f"{path}.py", f"{path}/__init__.py") if os.path.isfile(file)]
    text = Path(files[0]).read_text("utf-8") if files else ""
    imported = []
    for source, names in _IMPORT.findall(text):
        imported += [source, *(f"{source}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))]
    return zlib.crc32(text.encode()), imported


@cache
def _stamp(module: str) -> tuple[int, ...]:
    """Changes with the module, and with any that it takes functions or constants from."""
    modules = [module]
    for found in modules:
        modules += [name for name in dict.fromkeys(_source(found)[1]) if name not in modules]
    return tuple(_source(name)[0] for name in modules)


class _CacheFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """An index, and a file for each compiled form. One that is damaged, or is not what the index says, is missing.

    numba writes the index first, so after a crash or a full disk it can name a file that an older release has left.
    A damaged pickle can raise any error, and damaged machine code would crash, so that gets a checksum.
    """

    def save(self, key: Any, data: Any) -> None:
        pickled = self._dump((self._source_stamp, key, data))
        super().save(key, (zlib.crc32(pickled), pickled))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, pickled = super().load(key)
            if zlib.crc32(pickled) == checksum:
                stamp, saved_key, data = pickle.loads(pickled)
                return data if (stamp, saved_key) == (self._source_stamp, key) else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """numba looks only at a kernel's own file, and so would keep the old code of what it inlines from another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _stamp(function.__module__), bool(config.BOUNDSCHECK)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        """numba would keep the kernel's source for others to inline, and reading that back is most of a load.

        No kernel calls another, so it is given only the names that it will look for.
        """
        names = data.fndesc.llvm_func_name, data.fndesc.llvm_cpython_wrapper_name, data.fndesc.env_name
        data.library._shared_module = parse_assembly("\n".join(f'@"{name}" = global i8 0' for name in names))
        try:
            super().save_overload(sig, data)
        except OSError as error:  # the kernel still runs, and is compiled again next time
            _say_once(_WARNED, f"What is compiled cannot be kept in {self.cache_path}: {error.strerror}.")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile, which takes longer than the rest of the start."""
        return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    # numba would search every installed package for extensions to itself, and load them. Kernels use none.
    dispatcher._compilation_chain_init_hook = lambda: None
    with suppress(RuntimeError):  # numba found no folder that it may write its cache to
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compiles a function into the kernels that call it."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def called(function: Function) -> Function:
    """Compiles a function that kernels call, and that is too long or too rare to copy into them."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        is_kept = isinstance(started.data["dispatcher"]._cache, _KernelCache)
        _say_once(_ANNOUNCED, f"{_COMPILING}, and {_KEPT if is_kept else _NOT_KEPT}.")

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
