"""What an instrument gives to a Scope, which is native: see scope.cc."""

from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")

# Takes the exception that ended the block, if any.
End = Callable[[BaseException | None], object]
# Returns the value of the `with`, and how to end.
Begin = Callable[[], tuple[_T, End]]
