"""The base of enums whose values appear in messages and files."""

from enum import Enum


class StringEnum(str, Enum):
    """An enum that compares, formats and serializes as its value, like `enum.StrEnum` of Python 3.11."""

    def __str__(self) -> str:
        return str(self.value)
