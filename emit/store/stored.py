"""Reads stored JSON that an earlier or a later release may have written."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")


def from_stored(kind: type[T], stored: Mapping[str, Any]) -> T:
    """Make a dataclass from stored keys. Unknown ones are ignored, missing ones get defaults."""
    known = {field.name for field in fields(kind) if field.init}
    return kind(**{key: value for key, value in stored.items() if key in known})
