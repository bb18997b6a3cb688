"""Compilation with numba: the three decorators that make a function part of a kernel.

Nothing is compiled with `fastmath`: that is what makes a ship's bits the same in a vector lane as on its own.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.datamodel import models, register_default
from numba.core.typing.templates import infer_global

from perilune_shared.kernel_cache import CachedKernel

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_callees: list[Any] = []  # numba holds these only weakly


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may use compiled code from its own folder, `orbits` and `dynamics`."""
    return cast(Function, CachedKernel(function, {**_OPTIONS, "nopython": True, "nogil": True}))


def jitable(function: Function) -> Function:
    """Let kernels call a function that allocates nothing. Called from Python, it stays plain Python."""
    return _register(function, forceinline=False)


def inlined(function: Function) -> Function:
    """As `jitable`, for a function so small or so hot that it must vanish into the loop that calls it."""
    return _register(function, forceinline=True)


def _register(function: Function, forceinline: bool) -> Function:
    options = {**_OPTIONS, "forceinline": forceinline, "no_cpython_wrapper": True, "_nrt": False}
    _callees.append(numba.njit(pipeline_class=_CalleeCompiler, **options)(function))
    infer_global(function, _Callee(_callees[-1]))
    return function


class _Callee(numba.types.Dispatcher):  # type: ignore[misc]
    """Compiles a function once. `register_jitable` does so for each constant argument and each caller's options."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return super().get_call_type(context, tuple(map(numba.types.unliteral, args)), kws)


register_default(_Callee)(models.OpaqueModel)


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into kernels. Numba would optimise and assemble it anew at each level of calls."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for for_callers, own in zip(self._shared_module.functions, self._final_module.functions, strict=True):
            if not own.is_declaration:
                for_callers.linkage, own.linkage = "linkonce_odr", "available_externally"


class _CalleeCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
