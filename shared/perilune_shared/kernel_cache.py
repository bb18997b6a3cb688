"""Keeps compiled kernels on disk, in `PERILUNE_CACHE` or the user's cache folder, where no edit can leave them stale.

Numba notices edits to a kernel's own file only. Here a kernel is filed under a hash of every source that it can reach,
wherever those are installed. A folder that cannot be written is still read.
"""

import hashlib
import os
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

_SHARED = Path(__file__).parent


class CachedKernel(CPUDispatcher):  # type: ignore[misc]
    """Of several processes that lack it, one compiles it while the others wait."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        self._cache = _Cache(function)

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, ExitStack() as turn:
            if not self._cache.holds(sig, self.targetctx):
                from filelock import FileLock

                with suppress(OSError):
                    turn.enter_context(FileLock(Path(self._cache.cache_path) / f"{self.__name__}.lock"))
            return super().compile(sig)


class _Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Self:
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        root = Path(os.environ.get("PERILUNE_CACHE") or user_cache_path("perilune"))
        return str(root / "kernels" / _key(Path(self._py_file).parent))


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def holds(self, sig: Any, target_context: Any) -> bool:
        with suppress(OSError):
            return self._index_key(sig, target_context.codegen()) in self._cache_file._load_index()
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Loads machine code without first importing the whole compiler, which takes half a second."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            advice = "set PERILUNE_CACHE to a folder that can be written, or every run will compile them again"
            warnings.warn(f"compiled kernels cannot be kept ({error.strerror}): {advice}", stacklevel=1)


def _key(folder: Path) -> str:
    orbits, dynamics = _SHARED / "orbits", _SHARED / "dynamics"
    reachable = (_SHARED, orbits) if folder == orbits else (_SHARED, orbits, dynamics, dynamics / "forces", folder)
    return hashlib.sha256(b"".join(map(_fingerprint, reachable))).hexdigest()[:16]


@cache
def _fingerprint(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(source.read_bytes() for source in sorted(folder.glob("*.py")))).digest()
