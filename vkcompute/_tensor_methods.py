"""`Tensor`'s operators and NumPy-style methods.

They are other spellings of functions from the layers above, which they reach through the package
when they are called.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import vkcompute as vc

if TYPE_CHECKING:
    from ._tensor import Tensor


class ArrayMethods:
    __slots__ = ()

    def __add__(self: Any, other: Any) -> Tensor:
        return vc.add(self, other)

    def __mul__(self: Any, other: Any) -> Tensor:
        return vc.multiply(self, other)

    def __getitem__(self: Any, key: Any) -> Tensor:
        return vc._array.indexing.get_item(self, key)

    def __setitem__(self: Any, key: Any, values: Any) -> None:
        vc._array.indexing.set_item(self, key, values)

    @property
    def T(self: Any) -> Tensor:
        return vc.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self: Any) -> Tensor:
        return vc.matrix_transpose(self)
