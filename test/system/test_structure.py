"""Checks the import rules, the bundled messages and the generated documentation."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fire_perception.config.reference import render_settings_page
from support.command import ROOT

ROS_MODULE_PATTERN = re.compile(r"rclpy|launch|rcl_interfaces|builtin_interfaces|\w+_(msgs|srvs)|fire_\w+\.(ros|nodes)")
UPSTREAM_HASHES = {
    "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "Detection2D": "0d12b69df5c593b3455b7346fac8205437a7d4bcb09b9e0e0b2dde787ded38ea",
    "ObjectHypothesisWithPose": "41c12344c0396c48b81df12467c192d99b2a0eb1463c5c37194e4223251c80bc",
    "ObjectHypothesis": "51da43cec11c01957a64d1e05a24acd18aae7745ec30b74348ad5f6d634f7f90",
    "BoundingBox2D": "008eacbb0cf8f26e83795547bed013eec3675485ef386ec056d80eaaf1c1ce2f",
    "Pose2D": "b0b5d1d7b4c20dd4fcde3ed1d4b289a919290572007d67a97043814db25d3648",
    "Point2D": "eab0e83f44ab4de92ceaf76dd7d0e7638f2bdd1d16ffbe16c7a136c48e407247",
}


def list_imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_algorithms_do_not_import_ros():
    """Commands and benchmarks may import ROS, but only inside functions."""
    checked_count = 0
    for path in (ROOT / "src").glob("fire_*/fire_*/**/*.py"):
        subpackage, tree = path.relative_to(ROOT / "src").parts[2], ast.parse(path.read_text())
        if subpackage not in ("ros", "nodes", "launch_support") and path.name != "live_graph.py":
            names = list_imports(tree.body if subpackage in ("cli", "benchmark") else ast.walk(tree))
            assert not list(filter(ROS_MODULE_PATTERN.match, names)), path
            checked_count += 1
    assert checked_count > 100


@pytest.mark.parametrize("name", UPSTREAM_HASHES)
def test_bundled_vision_msgs_match_upstream_type_hashes(name):
    description = Path(sys.prefix, "share", "vision_msgs", "msg", f"{name}.json")
    if not description.exists():
        pytest.skip("the system's own vision_msgs is in use")
    assert json.loads(description.read_text())["type_hashes"][0]["hash_string"] == f"RIHS01_{UPSTREAM_HASHES[name]}"


def test_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text() == render_settings_page(), (
        "run: fire settings > docs/settings.md"
    )


@pytest.mark.parametrize(
    ("script", "page"), [("graph_reference.py", "topics.md"), ("command_reference.py", "commands.md")]
)
def test_generated_page_is_current(script, page):
    generated_text = subprocess.check_output([sys.executable, ROOT / "scripts" / script], text=True)
    assert (ROOT / "docs" / page).read_text() == generated_text, f"run: python scripts/{script} > docs/{page}"


def test_relative_links_in_docs_resolve():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
