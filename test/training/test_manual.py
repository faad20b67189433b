"""The tables of docs/training.md against the settings that `fire train --set` accepts."""

import re

import yaml

from fire_training.networks.spec import NETWORKS, NetworkSpec
from fire_training.training.recipe import RECIPES, Recipe
from support.command import ROOT

MANUAL = (ROOT / "docs" / "training.md").read_text()


def parse_settings_table(heading):
    """Return the cells of each row of the table under `heading`, by setting name."""
    section = MANUAL.split(f"### {heading}\n")[1].split("\n#")[0]
    return {name: cells.split(" | ") for name, cells in re.findall(r"^\| `(\w+)` \| (.*) \|$", section, re.MULTILINE)}


def test_manual_lists_every_recipe_setting_with_its_values():
    rows = parse_settings_table("Recipe settings")
    assert rows.keys() == Recipe.model_fields.keys()
    for column, recipe_name in enumerate(["fine-tune", "scratch", "escfm", "eiou"]):
        assert {name: yaml.safe_load(cells[column]) for name, cells in rows.items()} == RECIPES[
            recipe_name
        ].model_dump()


def test_manual_lists_every_network_setting():
    assert parse_settings_table("Network settings").keys() == NetworkSpec.model_fields.keys()


def test_manual_lists_every_preset():
    assert [name for name in [*NETWORKS, *RECIPES] if f"`{name}`" not in MANUAL] == []
