"""Prints benchmark results as Markdown tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from fire_perception.benchmark.measurements import BenchmarkResult

_UNLIMITED_WIDTH = 10_000  # a wrapped cell is invalid Markdown


def print_markdown_table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print `rows` under `headers` as a Markdown table, with a blank line before and after it."""
    table = Table(*headers, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=_UNLIMITED_WIDTH, markup=False, emoji=False, color_system=None).print(table)


def print_results(results: Sequence[BenchmarkResult]) -> None:
    """Print a table of all `results`, and a table of per-stage times for the library results."""
    headers = ["Interface", "Size", "Streams", "Frames/s", "Frame", "Publish", "CPU, % of a core", "Peak MB"]
    rows: list[list[object]] = []
    for result in results:
        times = _format_times(result, "total"), _format_times(result, "publish")
        rows.append(
            [result.interface, result.size, result.streams, result.fps, *times, result.cpu_percent, result.peak_mb]
        )
    for header, field_name in ("PSS MB", "pss_mb"), ("Start-up, s", "startup_s"), ("Watts", "power_w"):
        if any(getattr(result, field_name) for result in results):
            headers.append(header)
            rows = [[*row, getattr(result, field_name) or ""] for row, result in zip(rows, results, strict=True)]
    print_markdown_table(headers, rows)

    if library_results := [result for result in results if result.interface == "library"]:
        stages = [stage for stage in library_results[0].ms if stage != "total"]
        rows = [
            [result.size, result.streams, *(_format_times(result, stage) for stage in stages)]
            for result in library_results
        ]
        print_markdown_table(["Size", "Streams", *map(str.title, stages)], rows)


def _format_times(result: BenchmarkResult, stage: str) -> str:
    return "{p50:.2f} / {p99:.2f}".format(**result.ms[stage]) if stage in result.ms else ""
