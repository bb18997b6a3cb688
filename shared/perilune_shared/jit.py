"""Compilation with numba, and a cache of the result that an edit cannot leave stale.

Nothing is compiled with `fastmath`: that is what makes a ship's bits the same in a vector lane as on its own.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.datamodel import models, register_default
from numba.core.runtime import rtsys
from numba.core.typing.templates import infer_global
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = Path(__file__).parent
_compiled: list[Any] = []  # numba holds these only weakly


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may use compiled code from its own folder, `orbits` and `dynamics`."""
    users_setting = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(Path(function.__code__.co_filename).parent))
    try:
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
        compiled._cache = _QuickCache(function)
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = users_setting


def jitable(function: Function) -> Function:
    """Let kernels call a function that allocates nothing. Called from Python, it stays plain Python."""
    return _register(function, forceinline=False)


def inlined(function: Function) -> Function:
    """As `jitable`, for a function so small or so hot that it must vanish into the loop that calls it."""
    return _register(function, forceinline=True)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler, which takes half a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _Callee(numba.types.Dispatcher):  # type: ignore[misc]
    """Compiles a function once. `register_jitable` does so for each constant argument and each caller's options."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return super().get_call_type(context, tuple(map(numba.types.unliteral, args)), kws)


register_default(_Callee)(models.OpaqueModel)


def _register(function: Function, forceinline: bool) -> Function:
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    _compiled.append(numba.njit(forceinline=forceinline, **options)(function))
    infer_global(function, _Callee(_compiled[-1]))
    return function


@cache
def _cache_folder(folder: Path) -> Path:
    """Numba notices edits to a kernel's own file only, so the cache is keyed on every source that it can reach."""
    reachable = (
        [_SHARED / "orbits"] if folder == _SHARED / "orbits" else [_SHARED / "orbits", _SHARED / "dynamics", folder]
    )
    key = hashlib.sha256(Path(__file__).read_bytes() + b"".join(map(_fingerprint, reachable))).hexdigest()[:16]
    return Path(os.environ.get("PERILUNE_CACHE") or user_cache_path("perilune")) / "kernels" / key


@cache
def _fingerprint(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(source.read_bytes() for source in sorted(folder.glob("*.py")))).digest()
