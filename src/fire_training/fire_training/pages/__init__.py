"""Self-contained HTML pages with line charts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

MAX_CHART_POINTS = 400


@dataclass(frozen=True)
class MetricChart:
    """A line chart whose axes start at zero. `lines` maps a name to its x values and y values."""

    title: str
    x_label: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
    x_max: float = 1.0
    y_max: float = 1.0

    def get_points(self, name: str) -> list[list[float]]:
        """Return at most `MAX_CHART_POINTS` points of the line `name`, as fractions of the axes."""
        points = np.column_stack(self.lines[name]) / (self.x_max, self.y_max)
        indices = np.linspace(0, len(points) - 1, min(len(points), MAX_CHART_POINTS)).round().astype(int)
        return points[indices].tolist()


def render_template(template_name: str, **context: Any) -> bytes:
    """Return the template `template_name` rendered with `context`, as UTF-8."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__name__, ""), autoescape=True)
    return environment.get_template(template_name).render(context).encode(errors="replace")
