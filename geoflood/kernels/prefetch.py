"""The processor's prefetch instruction, which numba lacks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_TO_READ, _INTO_EVERY_CACHE, _AS_DATA = map(cgutils.int32_t, (0, 3, 1))


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
    given = address, _TO_READ, _INTO_EVERY_CACHE, _AS_DATA
    kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), given)


def _choose(_: Any, array: Any, index: Any) -> Any:
    return types.void(array, types.intp), _generate


prefetch: Any = intrinsic(_choose)
"""`prefetch(array, index)` changes no value, and an index beyond the array does no harm."""
