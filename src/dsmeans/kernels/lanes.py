"""SIMD vectors as Numba types: 512 bits with AVX-512, and otherwise 256, which LLVM may halve.

A vector holds LANES float32 values or DOUBLES float64 values. Arrays are taken as flat, and no
offset is checked.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

# Kernels fill the registers, so vectors wider than the CPU's would spill.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_BITS = 512 if "+avx512f" in _FEATURES else 256
LANES = _BITS // 32
DOUBLES = _BITS // 64
_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.width = dtype, _BITS // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _call(builder: Any, name: str, vector: Any, result: Any, *args: Any) -> Any:
    """Call the form of an LLVM intrinsic that is for the type `vector`."""
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, width), None))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), target.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return Vector(array.dtype)(array, types.intp), emit


def _load_some(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = signature.return_type.width
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), width)
    address = _address(context, builder, signature, args, vector)
    values = cgutils.alloca_once(builder, vector)
    whole = builder.icmp_signed(">=", args[2], args[2].type(width))
    with builder.if_else(whole) as (plain, masked):  # a masked load is slower
        with plain:
            builder.store(builder.load(address, align=4), values)
        with masked:
            lanes = ir.VectorType(args[2].type, width)(list(range(width)))
            mask = builder.icmp_signed("<", lanes, _broadcast(builder, args[2], width))
            operands = address, _INT(4), mask, vector(None)
            builder.store(
                _call(builder, "llvm.masked.load.{}.p0", vector, vector, *operands), values
            )
    return builder.fpext(builder.load(values), context.get_value_type(signature.return_type))


@intrinsic
def load_doubles(_: Any, array: Any, offset: Any, available: Any) -> Any:
    """Values of either width as float64. Lanes past those `available` are 0, and are not read."""
    return Vector(types.float64)(array, types.intp, types.intp), _load_some


@intrinsic
def load_some(_: Any, array: Any, offset: Any, available: Any) -> Any:
    """`load_doubles`, but in the array's own type, of which a vector holds `per_vector`."""
    return Vector(array.dtype)(array, types.intp, types.intp), _load_some


@intrinsic
def per_vector(_: Any, array: Any) -> Any:
    return types.intp(array), lambda *_: ir.IntType(64)(Vector(array.dtype).width)


@intrinsic
def load_row(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`load_doubles` from matrix[row, column:]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = builder.extract_value(
            context.make_array(matrix)(context, builder, args[0]).shape, 1
        )
        offset = builder.add(builder.mul(args[1], width), args[2])
        flat = args[0], offset, builder.sub(width, args[2])
        return _load_some(context, builder, signature, flat)

    return Vector(types.float64)(matrix, types.intp, types.intp), emit


@intrinsic
def load_one(_: Any, array: Any, offset: Any) -> Any:
    """array[offset] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, context.get_value_type(array.dtype))
        return _broadcast(builder, builder.load(address), signature.return_type.width)

    return Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def store_as_floats(_: Any, array: Any, offset: Any, doubles: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = builder.fptrunc(args[2], ir.VectorType(ir.FloatType(), DOUBLES))
        builder.store(floats, _address(context, builder, signature, args, floats.type), align=4)

    return types.void(array, types.intp, Vector(types.float64)), emit


@intrinsic
def load_transposed(_: Any, array: Any, offset: Any) -> Any:
    """The DOUBLES columns of LANES rows of float32 that lie one after another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type.dtype)
        address = _address(context, builder, signature, args, vector)
        vectors = [builder.load(builder.gep(address, [_INT(i)]), align=4) for i in range(DOUBLES)]
        picks = [ir.VectorType(_INT, LANES)(list(range(odd, 2 * LANES, 2))) for odd in (0, 1)]
        for _ in range(DOUBLES.bit_length() - 1):  # evens before odds, repeated, sorts by column
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [builder.shuffle_vector(*pair, pick) for pick in picks for pair in pairs]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(Vector(types.float32), DOUBLES)(array, types.intp), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[0], signature.return_type.width)

    return Vector(value)(value), emit


def _lanewise(instruction: str) -> Any:
    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, args: getattr(builder, instruction)(
            *args
        )

    return operation


plus, minus, times, divide = map(_lanewise, ("fadd", "fsub", "fmul", "fdiv"))


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0].type
        return _call(builder, "llvm.fmuladd.{}", vector, vector, args[1], args[2], args[0])

    return total(total, total, total), emit


@intrinsic
def add_squared_difference(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + (a - b)²."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        gap = builder.fsub(args[1], args[2])
        return _call(builder, "llvm.fmuladd.{}", gap.type, gap.type, gap, gap, args[0])

    return total(total, total, total), emit


@intrinsic
def sum_lanes(_: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, width = args[0], values.width
        for half in (width >> shift for shift in range(1, width.bit_length())):
            turn = ir.VectorType(_INT, width)([(lane + half) % width for lane in range(width)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, turn))
        return builder.extract_element(total, _INT(0))

    return values.dtype(values), emit


@intrinsic
def lane(_: Any, values: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return values.dtype(values, types.intp), emit


@intrinsic
def keep_less(_: Any, best: Any, best_tag: Any, value: Any, tag: Any) -> Any:
    """Per lane, (value, tag) where value < best, and (best, best_tag) elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered("<", args[2], args[0])
        kept = [builder.select(less, args[2], args[0]), builder.select(less, args[3], args[1])]
        return context.make_tuple(builder, signature.return_type, kept)

    return types.UniTuple(best, 2)(best, best, best, best), emit


@intrinsic
def where_number(_: Any, tested: Any, value: Any) -> Any:
    """Per lane, `value`, or 0 where `tested` is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_number = builder.fcmp_ordered("==", args[0], args[0])
        return builder.select(is_number, args[1], args[1].type(None))

    return tested(tested, tested), emit
