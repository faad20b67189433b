"""Static checks against the environments that CI does not run in: JetPack 6, and a system ROS."""

import ast
import sys

import pytest

from support.command import ROOT


def find_module_path(module_name):
    relative_path = module_name.replace(".", "/")
    return next((path for end in (".py", "/__init__.py") for path in ROOT.glob(f"src/*/{relative_path}{end}")), None)


def collect_external_imports(path, visited_paths):
    """Return the top-level packages, other than ours, that importing `path` loads."""
    packages = set()
    visited_paths.add(path)
    for statement in ast.parse(path.read_text()).body:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        prefix = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
        for alias in statement.names:
            parts = f"{prefix}{alias.name}".split(".")
            module_paths = {find_module_path(".".join(parts[: index + 1])) for index in range(len(parts))} - {None}
            if not module_paths:
                packages.add(parts[0])
            for module_path in module_paths - visited_paths:
                packages |= collect_external_imports(module_path, visited_paths)
    return packages


@pytest.mark.parametrize("path", sorted(ROOT.glob("launch/*.launch.py")), ids=lambda path: path.name)
def test_a_launch_file_imports_only_the_standard_library_and_launch(path):
    """`ros2 launch` runs under the system's Python. The packages' `__init__.py` files must therefore import lazily."""
    assert collect_external_imports(path, set()) - sys.stdlib_module_names == {"launch", "launch_ros"}
