"""Three-vectors as plain tuples: quick in Python, free inside a kernel, and safe to keep in an actor's state."""

import math
from typing import Any

from perilune_shared.jit import inlined, jitable

Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]
"""A frame's x, y and z axes, each on ICRF axes."""

ZERO: Vector = (0.0, 0.0, 0.0)
X: Vector = (1.0, 0.0, 0.0)
Y: Vector = (0.0, 1.0, 0.0)
Z: Vector = (0.0, 0.0, 1.0)


@inlined
def vector(items: Any) -> Vector:
    """The first three items of an array or a sequence."""
    return (float(items[0]), float(items[1]), float(items[2]))


@inlined
def store(array: Any, a: Vector) -> None:
    array[0], array[1], array[2] = a


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


@inlined
def sub(a: Vector, b: Vector) -> Vector:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


@inlined
def scale(k: float, a: Vector) -> Vector:
    return (k * a[0], k * a[1], k * a[2])


@inlined
def along(a: Vector, k: float, b: Vector) -> Vector:
    """a + k·b"""
    return (a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2])


@inlined
def blend(j: float, a: Vector, k: float, b: Vector) -> Vector:
    """j·a + k·b"""
    return (j * a[0] + k * b[0], j * a[1] + k * b[1], j * a[2] + k * b[2])


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@inlined
def norm(a: Vector) -> float:
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@jitable
def unit(a: Vector) -> Vector:
    """The direction of `a`; zero if it has none."""
    length = math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])
    return (a[0] / length, a[1] / length, a[2] / length) if length > 0.0 else ZERO


@jitable
def reject(a: Vector, axis: Vector) -> Vector:
    """The part of `a` that is square to a unit `axis`."""
    return along(a, -dot(a, axis), axis)


@jitable
def perpendicular(a: Vector) -> Vector:
    """Some unit vector square to `a`."""
    return unit(cross(a, X if abs(a[0]) < abs(a[2]) else Z))


@jitable
def angle_between(a: Vector, b: Vector) -> float:
    return math.atan2(norm(cross(a, b)), dot(a, b))


@jitable
def angle_about(axis: Vector, a: Vector, b: Vector) -> float:
    """The right-handed turn about a unit `axis` from `a` to `b`, in (−π, π]."""
    return math.atan2(dot(axis, cross(a, b)), dot(a, b) - dot(a, axis) * dot(b, axis))


@jitable
def rotate(a: Vector, axis: Vector, angle: float) -> Vector:
    """`a` turned right-handedly about a unit `axis` (Rodrigues' formula)."""
    cosine = math.cos(angle)
    return along(blend(cosine, a, math.sin(angle), cross(axis, a)), (1.0 - cosine) * dot(axis, a), axis)


@jitable
def into_frame(axes: Axes, a: Vector) -> Vector:
    return (dot(axes[0], a), dot(axes[1], a), dot(axes[2], a))


@jitable
def out_of_frame(axes: Axes, a: Vector) -> Vector:
    return along(blend(a[0], axes[0], a[1], axes[1]), a[2], axes[2])
