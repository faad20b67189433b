"""Renders self-contained HTML pages. Every value is escaped, and the pages forbid scripts."""

from pathlib import Path
from typing import Any

import jinja2

from fire_perception.reports import formatting

_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def render_template(template_name: str, **values: Any) -> str:
    """Return the page `template_name` rendered with `values`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "duration": formatting.format_duration,
        "outcome": formatting.format_outcome,
        "rate": formatting.format_rate,
    }
    return environment.get_template(template_name).render(**values)
