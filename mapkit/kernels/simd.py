"""A head's channels as one value in numba code, held in vector registers.

Numba unrolls a short loop of known length and then leaves it scalar. LLVM splits a vector of any
length into whatever instructions the CPU has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_FLAGS = ("reassoc", "contract")


class Row(types.Type):
    """`width` floats."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Row({dtype}, {width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.VectorType(manager.lookup(row.dtype).get_value_type(), row.width))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, row: Row) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(index, index.type(row.width))])
    return builder.bitcast(start, context.get_value_type(row).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """Row `index` of a C-ordered array whose last axis has the constant length `width`. Bounds are not checked."""
    row = Row(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments[0], arguments[1], row), align=4)

    return row(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, index: Any, row: Any) -> Any:
    """Write what `load` would read."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments[0], arguments[1], row), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, row), emit


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, row: Any) -> Any:
    """``total + scale * row``."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        base, factor, values = arguments
        lane = builder.insert_element(values.type(ir.Undefined), factor, cgutils.int32_t(0))
        spread = builder.shuffle_vector(lane, lane, ir.VectorType(cgutils.int32_t, row.width)(None))
        return builder.fadd(base, builder.fmul(spread, values, flags=_FLAGS), flags=_FLAGS)

    return row(row, row.dtype, row), emit


@intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    """The sum of two rows' products."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments, flags=_FLAGS)
        scalar, name = products.type.element, f"llvm.vector.reduce.fadd.v{first.width}f{first.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(scalar, [scalar, products.type]), name)
        return builder.call(reduce, [scalar(-0.0), products], fastmath=_FLAGS)

    return first.dtype(first, second), emit
