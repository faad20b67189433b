"""Reads, finds and writes files, raising a FireError that names the file."""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import yaml

from fire_common.errors import FireError
from fire_common.io.images import decode_color, decode_compressed

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
    | {".pgm", ".pnm", ".ppm"}
)
_MAX_IMAGE_MIB = 512
MAX_YAML_MIB = 1


def format_path(path: Path) -> str:
    """Return `path` as valid Unicode, in which the bytes of a name that is not UTF-8 are escaped, as in `\\xe9`."""
    return os.fsencode(path).decode(errors="backslashreplace")


def read_bytes(path: Path, max_mib: int = 2048) -> bytes:
    """Return the content of `path`. Raise FireError if it is unreadable or larger than `max_mib`."""
    try:
        if path.stat().st_size > max_mib << 20:
            raise FireError(f"{path} is over the limit of {max_mib} MiB for such a file")
        return path.read_bytes()
    except OSError as error:
        raise FireError(f"cannot read {path}: {error.strerror}") from None


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """Decode `path` with the `cv2.IMREAD_*` `flags`: by default as 8-bit BGR, with its EXIF orientation applied."""
    data = read_bytes(path, _MAX_IMAGE_MIB)
    try:
        return decode_color(data) if flags == cv2.IMREAD_COLOR else decode_compressed(data, flags)
    except FireError as error:
        raise FireError(f"{path}: {error}") from None


class _StrictLoader(yaml.SafeLoader):
    """A safe loader that also rejects duplicate keys and excessive alias expansion."""

    def peek(self, index: int = 0) -> str:
        """Accept `?` inside a plain scalar in `[ ]`, such as a URL, as ROS's parser does."""
        character = super().peek(index)
        return "_" if character == "?" and index and self.flow_level else character

    def construct_document(self, node: yaml.Node) -> Any:
        """Return the document in `node`. Raise ValueError if its aliases expand beyond the size limit."""

        @cache
        def measure_size(subtree: yaml.Node) -> int:
            if isinstance(subtree, yaml.ScalarNode):
                return len(subtree.value) + 1
            children = chain(*subtree.value) if isinstance(subtree, yaml.MappingNode) else subtree.value
            return 1 + sum(map(measure_size, children))

        if measure_size(node) > 2 * MAX_YAML_MIB << 20:
            raise ValueError(f"its aliases expand to over the limit of {2 * MAX_YAML_MIB} MiB")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Reject duplicate keys, as in concatenated parameter files. PyYAML would keep only the last."""
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        key_counts = Counter(key.value for key, _ in pairs if isinstance(key, yaml.ScalarNode))
        for key, count in key_counts.items():
            if count > 1 and key != "<<":
                raise ValueError(f"it has '{key}' twice in one section: merge the two entries")
        return super().construct_mapping(node, deep)


class _TextLoader(_StrictLoader):
    """A strict loader that leaves every scalar but null as a string."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first_character: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":merge", ":null"))]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(path: Path, *, as_text: bool = False) -> Any:
    """Return the parsed content of the YAML file `path`; see `parse_yaml` for `as_text`."""
    return parse_yaml(read_bytes(path, MAX_YAML_MIB), str(path), as_text=as_text)


def parse_yaml(content: str | bytes, name: str, *, as_text: bool = False) -> Any:
    """Parse `content`, calling it `name` in errors. With `as_text`, scalars stay strings, so 0010 is not read as 8."""
    try:
        return yaml.load(content, _TextLoader if as_text else _StrictLoader)
    except RecursionError:
        raise FireError(f"{name} is nested too deeply: remove levels of nested lists or mappings") from None
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which can hold a password
        location = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise FireError(f"{name} is not valid YAML{location}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise FireError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def find_files(directory: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Return the non-hidden files at any depth under `directory`, in natural order; with `suffixes`, only those."""
    return sort_naturally(
        path
        for path in directory.rglob("*")
        if (suffixes is None or path.suffix.lower() in suffixes)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    )


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Return `paths` in natural order, in which frame2 precedes frame10."""
    from natsort import natsorted, ns  # takes 30 ms to import, and most commands sort no paths

    return natsorted(paths, alg=ns.PATH)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path`. After a crash or on a full disk, the file has either its old or its new content."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            temporary_path.unlink()
        raise FireError(f"cannot write {path}: {error.strerror}") from None
