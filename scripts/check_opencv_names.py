"""Fail if a `cv2` name in the source or the examples is missing from the installed OpenCV.

`make check-opencv` runs it with JetPack 6's Python and OpenCV.
"""

import ast
import sys
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import cv2

ROOT = Path(__file__).resolve().parents[1]


def find_cv2_names(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the line number and dotted name of each use of `cv2`, except under a `hasattr(cv2, ...)` condition."""
    if isinstance(node, ast.If | ast.IfExp) and "hasattr(cv2" in ast.unparse(node.test):
        return
    if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "cv2":
        yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)
    elif isinstance(node, ast.Attribute) and (name := ast.unparse(node)).startswith("cv2.") and is_dotted_name(name):
        yield node.lineno, name
    else:
        for child in ast.iter_child_nodes(node):
            yield from find_cv2_names(child)


def is_dotted_name(text: str) -> bool:
    """Return whether `text` consists only of identifiers joined by dots."""
    return all(part.isidentifier() for part in text.split("."))


def main() -> None:
    """Check every `cv2` name, and exit with a list of the missing ones if there are any."""
    errors, checked_names = [], set()
    for path in sorted([*ROOT.glob("src/**/*.py"), *ROOT.glob("examples/**/*.py")]):
        for line_number, name in find_cv2_names(ast.parse(path.read_bytes(), path)):
            checked_names.add(name)
            try:
                attrgetter(name.removeprefix("cv2."))(cv2)
            except AttributeError:
                errors.append(f"{path.relative_to(ROOT)}:{line_number}: OpenCV {cv2.__version__} has no {name}")
    if errors:
        sys.exit("\n".join(errors))
    print(f"All {len(checked_names)} cv2 names exist in OpenCV {cv2.__version__}.")


if __name__ == "__main__":
    main()
