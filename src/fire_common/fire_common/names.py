"""The type of the names that operators give to heat sources, zones and assets."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field


def _validate_name(name: str) -> str:
    if not name.strip() or any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ValueError("it must be one line of visible text")
    return name.strip()


EntryName = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_validate_name)]
