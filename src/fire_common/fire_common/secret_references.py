"""Reads secrets from the environment or from files, so that settings and command lines need not contain them."""

import os
import re
from pathlib import Path
from typing import Any

from fire_common.errors import FireError

_REFERENCE_PATTERN = re.compile(r"\$\{(?:file:(?P<path>[^}]+)|(?P<variable>[A-Za-z_]\w*))\}")
_MAX_SECRET_CHARACTERS = 1 << 16


def expand_references(value: Any) -> Any:
    """Return `value` with each `${VARIABLE}` and `${file:PATH}` replaced, if it is a string or a list of strings."""
    if isinstance(value, list):
        return [expand_references(item) for item in value]
    return _REFERENCE_PATTERN.sub(_read_reference, value) if isinstance(value, str) else value


def is_reference(text: str) -> bool:
    """Return whether `text` is one `${...}` reference, which is not itself a secret."""
    return bool(_REFERENCE_PATTERN.fullmatch(text))


def _read_reference(match: re.Match[str]) -> str:
    if variable := match["variable"]:
        if not os.environ.get(variable):
            raise FireError(f"a setting refers to {match[0]}, but that environment variable is empty or not set")
        return os.environ[variable]
    try:
        with Path(match["path"]).expanduser().open(encoding="utf-8-sig") as file:
            secret = file.read(_MAX_SECRET_CHARACTERS).strip()
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise FireError(f"a setting refers to {match[0]}, which cannot be read: {cause}") from None
    if not secret:
        raise FireError(f"a setting refers to {match[0]}, which is empty")
    return secret
