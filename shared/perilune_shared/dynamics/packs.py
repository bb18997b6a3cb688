"""A pack is eight floats that a kernel works on at once, with the usual arithmetic. It exists only inside kernels.

Each of the eight is rounded just as a lone float would be, and none can affect another. Three packs make a vector that
the functions of `orbits.vectors` accept.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from perilune_shared.jit import inlined

WIDTH = 8

Pack = Any
Packs = tuple[Pack, Pack, Pack]


class _PackType(types.Type):  # type: ignore[misc]
    pass


_PACK, _DOUBLES = _PackType("pack"), ir.VectorType(ir.DoubleType(), WIDTH)
register_model(_PackType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _as_pack(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, build: Callable[..., Any], *overloads: tuple[Any, ...]) -> None:
    """Extend a function of floats to packs. `build` makes its instructions."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return build(builder, *(_as_pack(builder, operand) for operand in operands))

    infer_global(function)(type("OnPacks", (ConcreteTemplate,), {"cases": [_PACK(*kinds) for kinds in overloads]}))
    for kinds in overloads:
        lower_builtin(function, *kinds)(emit)


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *packs: Any) -> Any:
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(packs))
        return builder.call(get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64"), packs)

    return build


_PAIRS = (_PACK, _PACK), (_PACK, types.float64), (types.float64, _PACK)
_define(operator.add, ir.IRBuilder.fadd, *_PAIRS)
_define(operator.sub, ir.IRBuilder.fsub, *_PAIRS)
_define(operator.mul, ir.IRBuilder.fmul, *_PAIRS)
_define(operator.truediv, ir.IRBuilder.fdiv, *_PAIRS)
_define(min, _llvm("minnum"), *_PAIRS)
_define(max, _llvm("maxnum"), *_PAIRS)
_define(abs, _llvm("fabs"), (_PACK,))
_define(math.sqrt, _llvm("sqrt"), (_PACK,))


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, operands[0]).data
    return builder.bitcast(builder.gep(data, [operands[1]]), _DOUBLES.as_pointer())


def _splat(typing: Any, value: Any) -> Any:
    return _PACK(types.float64), lambda context, builder, signature, operands: _as_pack(builder, operands[0])


def _load(typing: Any, column: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_address(context, builder, signature, operands), align=8)

    return _PACK(column, types.intp), emit


def _save(typing: Any, column: Any, first: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        builder.store(operands[2], _address(context, builder, signature, operands), align=8)

    return types.void(column, types.intp, _PACK), emit


splat = intrinsic(_splat)
"""splat(x): a pack of one float, repeated."""
load = intrinsic(_load)
"""load(column, first): the items of a contiguous column, from `first` on."""
save = intrinsic(_save)
"""save(column, first, pack)"""


@inlined
def zeros() -> Packs:
    return splat(0.0), splat(0.0), splat(0.0)


@inlined
def load_vectors(columns: Any, first: int) -> Packs:
    return load(columns[0], first), load(columns[1], first), load(columns[2], first)


@inlined
def save_vectors(columns: Any, first: int, a: Packs) -> None:
    save(columns[0], first, a[0])
    save(columns[1], first, a[1])
    save(columns[2], first, a[2])


@inlined
def exp(x: Pack) -> Pack:
    """Good to 1e-11 for |x| up to 30, and vanishing as it should down to −500: a series for x/256, squared 8 times."""
    y = x * (1 / 256)
    s = y * y
    power = (1.0 + y) + s * (1 / 2 + y * (1 / 6))
    power = power + s * s * ((1 / 24 + y * (1 / 120)) + s * ((1 / 720 + y * (1 / 5040)) + s * (1 / 40320)))
    for _ in range(8):
        power = power * power
    return power
