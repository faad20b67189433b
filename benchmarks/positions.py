"""Measures the accuracy of positions and the coverage of the 95% ellipsoid over seeded passes.

.venv/bin/python benchmarks/positions.py [--runs N] [KEYWORD...]
"""

import argparse

import numpy as np

from fire_perception.benchmark.localization.passes import PASSES, evaluate_pass


def main() -> None:
    """Print one Markdown table row for each selected pass."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="Number of seeded runs of each pass.")
    parser.add_argument("keywords", nargs="*", help="Run only the passes whose names contain all of these.")
    options = parser.parse_args()
    print(
        "| Pass | Located | Median error | 95th percentile | Worst | Inside the ellipsoid |\n|---|---|---|---|---|---|"
    )
    for name in (name for name in PASSES if all(keyword in name for keyword in options.keywords)):
        errors_m, inside_ellipsoid = evaluate_pass(name, options.runs)
        finite_errors_m = errors_m[np.isfinite(errors_m)]
        percentiles = " | ".join(
            f"{value:.2f} m" for value in np.percentile(finite_errors_m if finite_errors_m.size else 0, (50, 95, 100))
        )
        print(f"| {name} | {finite_errors_m.size} | {percentiles} | {inside_ellipsoid.mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
