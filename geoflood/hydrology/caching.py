"""The decorator that makes a result lazy."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make a batch's DEMs take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, owner: object, _: object = None) -> T:
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value
