"""How to count the bytes of each type in a batch, with no copy and no wait for a device.

batch_size.cc walks tuples, lists, dicts and strings itself, and looks any other type up in RULES.
A rule returns the object's bytes, or else its parts. A type's rules are tried until one does not
raise.
"""

import dataclasses
import math
import operator
import sys
from array import array
from collections import UserDict, UserList, UserString
from collections.abc import Callable, Mapping, Sequence, Set
from types import SimpleNamespace
from typing import Any

Rule = Callable[[Any], object]

RULES: dict[type, tuple[Rule, ...]] = {}

_MOST_TYPES = 1024
_TF_STRING_HEADER = 24  # TensorFlow counts this for each string, beside its text.


def _torch_tensor_without_nbytes(tensor: Any) -> object:
    """One that is sparse, or from before PyTorch 2.1."""
    if tensor.is_sparse:
        return tensor._indices(), tensor._values()
    return tensor.numel() * tensor.element_size()


def _tensorflow_tensor(tensor: Any) -> int:
    tf = sys.modules["tensorflow"]
    elements: int = math.prod(tensor.shape)
    if tensor.dtype == tf.string:
        with tf.device("CPU"):
            text = tf.reduce_sum(tf.cast(tf.strings.length(tensor), tf.int64))
        return int(text) + _TF_STRING_HEADER * elements
    return int(elements * tensor.dtype.size)


def _tensorflow_composite(value: Any) -> object:
    return sys.modules["tensorflow"].nest.flatten(value, expand_composites=True)


def _numpy_array(values: Any) -> object:
    return list(values.flat) if values.dtype.kind == "O" else values.nbytes


def _buffer(buffer: Any) -> int:
    return memoryview(buffer).nbytes


def _descends_from(kind: type, package: str, *names: str) -> bool:
    """Asks by name, so that no framework is imported."""
    return any(b.__name__ in names and b.__module__.split(".")[0] == package for b in kind.__mro__)


def _rules_for(kind: type) -> tuple[Rule, ...]:
    if _descends_from(kind, "torch", "Tensor"):
        return operator.attrgetter("nbytes"), _torch_tensor_without_nbytes
    if _descends_from(kind, "numpy", "ndarray"):
        return (_numpy_array,)
    if _descends_from(kind, "numpy", "NpzFile"):
        return ()  # A mapping that reads its file for each value.
    if _descends_from(kind, "tensorflow", "EagerTensor"):
        return (_tensorflow_tensor,)
    if _descends_from(kind, "tensorflow", "CompositeTensor"):
        return (_tensorflow_composite,)
    if hasattr(kind, "nbytes"):
        return (lambda value: int(value.nbytes),)
    if issubclass(kind, bytearray | array):
        return (_buffer,)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return (lambda value: [getattr(value, name, None) for name in names],)
    if issubclass(kind, UserDict | UserList):
        return (operator.attrgetter("data"),)
    if issubclass(kind, SimpleNamespace):
        return (vars,)
    if issubclass(kind, Mapping):
        return (lambda mapping: list(mapping.values()),)
    if issubclass(kind, Sequence | Set) and not issubclass(kind, range | UserString):
        return (list,)
    return ()


def learn(kind: type) -> tuple[Rule, ...]:
    """For a type that RULES lacks."""
    if len(RULES) >= _MOST_TYPES:
        RULES.clear()
    return RULES.setdefault(kind, _rules_for(kind))
