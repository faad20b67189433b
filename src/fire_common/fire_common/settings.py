"""The base class of settings. ROS parameters, YAML, `--set` and the reference page all derive from its subclasses."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from fire_common.errors import FireError
from fire_common.secret_references import expand_references

SettingsT = TypeVar("SettingsT", bound="Settings")


class Settings(BaseModel):
    """Immutable, validated settings. Declare each field as `name_unit: type = Field(default=, ge=, le=, description=)`.

    Types are those of ROS parameters: bool, int, float, str or a Literal of str, and lists of them.
    A field with `repr=False` is a secret: errors omit its value, and `--set` passes it as text.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    RUNTIME_FIELDS: ClassVar[frozenset[str]] = frozenset()  # the fields that can change while a node runs

    @classmethod
    def require_runtime_fields(cls, names: Iterable[str], owner: str) -> None:
        """Raise FireError, prefixed with `owner`, if a change of any of `names` needs a restart."""
        for name in names:
            if name not in cls.RUNTIME_FIELDS:
                raise FireError(f"{owner}: {name} cannot change while running: it needs a restart")

    @classmethod
    def from_values(cls: type[SettingsT], values: Mapping[str, Any], owner: str = "") -> SettingsT:
        """Validate `values`. Raise FireError, prefixed with `owner`, naming the first invalid entry."""
        prefix = f"{owner}: " if owner else ""
        for name in values:
            if name not in cls.model_fields:
                raise FireError(f"{prefix}there is no setting '{name}'. {format_suggestion(name, cls.model_fields)}")
        try:
            return cls(
                **{name: _normalize_choice(value, cls.model_fields[name].annotation) for name, value in values.items()}
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            subject = ""
            if first_error["loc"]:
                name = str(first_error["loc"][0])
                subject = f"{name} cannot be {repr(first_error['input']) if cls.model_fields[name].repr else '***'}: "
            raise FireError(f"{prefix}{subject}{first_error['msg'].removeprefix('Value error, ')}") from None

    def expand_references(self: SettingsT) -> SettingsT:
        """Return a copy in which each `${VARIABLE}` and `${file:PATH}` is replaced by its content."""
        return self.model_copy(update={name: expand_references(getattr(self, name)) for name in self.model_fields_set})


def _normalize_choice(value: Any, annotation: Any) -> Any:
    """Return the `Literal` choice of `annotation` that equals `value` ignoring case, or else `value`."""
    if get_origin(annotation) is not Literal or not isinstance(value, str):
        return value
    return next((choice for choice in get_args(annotation) if str(choice).lower() == value.lower()), value)


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the entry of `valid_names` closest to `name`, or else lists them all."""
    names = list(valid_names)
    matches = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(names)}."


def find_typo_match(name: str, valid_names: Iterable[str], min_similarity: float) -> str | None:
    """Return the entry of `valid_names` whose similarity to `name` is at least `min_similarity`, or None.

    Names that differ only in an index, such as `cam_1`, `cam_2` and `cam_b`, are not typos of each other.
    """

    def remove_index(text: str) -> str:
        return re.sub(r"\d+|(?<![a-z])[a-z](?![a-z])", "", text)

    candidates = [
        valid_name
        for valid_name in valid_names
        if remove_index(valid_name) != remove_index(name) and abs(len(valid_name) - len(name)) <= 1
    ]
    return next(iter(difflib.get_close_matches(name, candidates, n=1, cutoff=min_similarity)), None)
