"""A numba number type that holds one float32 for each of `LANES` series.

A recursion written with it reads like the equations for one series, and is vector code by construction: LLVM maps the
type onto the registers that the CPU has (AVX-512, AVX2, SSE or NEON). Plain loops across series leave that to a
vectoriser that gives up silently when arrays might overlap. No operation mixes lanes, so a series' numbers do not
depend on its neighbours in a batch.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

Lanes = Any
"""For annotations: the type exists only in compiled code."""

_FLOATS, _BITS, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES), ir.IntType(32)


class _LanesType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_lanes, _mask = _LanesType(f"float32x{LANES}"), _MaskType(f"boolx{LANES}")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors: a plain number is repeated in every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.Number):
            value = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
            value = builder.shuffle_vector(value, value, ir.VectorType(_INDEX, LANES)(None))
        vectors.append(value)
    return vectors


def _define(operation: Any, operand: types.Type, result: types.Type, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Teach numba a binary operator, also with a plain number on either side."""

    @type_callable(operation)
    def _(context: Any) -> Any:
        return lambda left, right: result if operand in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature.args, values))

    for kinds in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(operation, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _lanes, _lanes, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _lanes, _lanes, _arithmetic(_instruction))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _define(getattr(operator, _name), _lanes, _mask, _comparison(_sign))
_define(operator.and_, _mask, _mask, ir.IRBuilder.and_)
_define(operator.or_, _mask, _mask, ir.IRBuilder.or_)


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(cgutils.gep(builder, data, builder.mul(row, row.type(LANES))), _FLOATS.as_pointer())


def _is_batch(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a (rows, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, array, *values), align=4)

    return (_lanes(array, types.intp), emit) if _is_batch(array) else None


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a row of a (rows, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row(context, builder, array, *values[:2]), align=4)

    return (types.none(array, types.intp, _lanes), emit) if _is_batch(array) else None


@intrinsic
def full(typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return _lanes(number), lambda context, builder, signature, values: _vectors(context, builder, [number], values)[0]


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*_vectors(context, builder, signature.args, values))

    return _lanes(_mask, chosen, otherwise), emit


@intrinsic
def is_gap(typing: Any, value: Any) -> Any:
    return _mask(_lanes), lambda context, builder, signature, values: builder.fcmp_unordered("uno", *values, *values)


@intrinsic
def unless(typing: Any, mask: Any, exceptions: Any) -> Any:
    """The lanes of `mask` that are not among `exceptions`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(values[0], builder.not_(values[1]))

    return _mask(_mask, _mask), emit


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_mask), emit


@intrinsic
def as_bits(typing: Any, mask: Any) -> Any:
    """A number with a bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(_mask), emit


@intrinsic
def from_bits(typing: Any, number: Any) -> Any:
    """The mask of its lowest bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.trunc(values[0], ir.IntType(LANES)), _BITS)

    return _mask(types.uint64), emit
