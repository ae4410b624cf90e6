"""Checks that values from JSON have the types that their users are annotated with."""

from collections.abc import Sequence
from types import UnionType
from typing import Any, get_args, get_origin

_LARGEST = 1e30  # leaves room to add up in single precision


def _fits(value: Any, kind: Any) -> bool:
    if kind is float:
        return type(value) in (int, float) and abs(value) < _LARGEST
    if kind is str and type(value) is str and not value.isascii():
        # Only these surrogates can be written out again: they are the odd bytes of a file's name.
        return not any("\ud800" <= c < "\udc80" or "\udcff" < c <= "\udfff" for c in value)
    outer, inner = get_origin(kind), get_args(kind)
    if outer is UnionType:
        return any(_fits(value, each) for each in inner)
    if outer is tuple:
        return type(value) is list and len(value) == len(inner) and all(map(_fits, value, inner))
    if outer in (list, Sequence):
        return type(value) is list and all(_fits(each, inner[0]) for each in value)
    if outer is dict:
        return type(value) is dict and all(
            _fits(key, inner[0]) and _fits(each, inner[1]) for key, each in value.items()
        )
    return kind is Any or type(value) is kind


def typed(value: Any, kind: Any, name: str) -> Any:
    """The value, or ValueError. A float is finite, and a tuple is a list of so many values."""
    if not _fits(value, kind):
        raise ValueError(f'"{name}" has a value of the wrong kind')
    return value


def fields_of(record: type, values: Any) -> dict[str, Any]:
    """Keywords for a dataclass or a named tuple, each of its field's type."""
    kinds: dict[str, Any] = {}
    for parent in reversed(record.__mro__):
        kinds |= getattr(parent, "__annotations__", {})
    values = typed(values, dict, record.__name__)
    return {name: typed(value, kinds[name], name) for name, value in values.items()}
