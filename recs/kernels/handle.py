"""Many arrays behind one pointer. Handing a kernel thirty arrays costs as much as a request."""

from typing import Any

from numba import types
from numba.experimental import structref

from recs.kernels.compiler import kernel


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    value: Any  # what `hold` was given; only kernels can read it


structref.define_proxy(Handle, _HandleType, ["value"])


@kernel
def hold(value: Any) -> Handle:
    return Handle(value)
