"""`fire register`: thermal-to-colour image registration."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def register_cameras(
    pairs_path: Annotated[
        Path,
        typer.Argument(metavar="PAIRS", help="A CSV file with the columns thermal_x, thermal_y, colour_x, colour_y."),
    ],
) -> None:
    """Fit the thermal-to-colour homography to point pairs, and print it as a parameter file."""
    from fire_perception.fusion.localization.homography import fit_homography

    matrix, errors_px = fit_homography(pairs_path)
    # ROS parses a list as doubles only if every number has a decimal point.
    print(f"/**/fusion:\n  ros__parameters:\n    homography: [{', '.join(f'{value:.10f}' for value in matrix.flat)}]")
    if len(errors_px) > 4:
        accuracy = f"the largest reprojection error is {errors_px.max():.1f} colour pixels"
    else:
        accuracy = "add a fifth pair to measure the error"
    print(f"fitted to {len(errors_px)} pairs; {accuracy}", file=sys.stderr)
