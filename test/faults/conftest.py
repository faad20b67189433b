"""Prints the table of injected faults after the test run."""

import pytest

_rows = []


@pytest.fixture
def record_result():
    """Return a function that adds a row to the fault table in the terminal summary."""
    return lambda *cells: _rows.append(cells)


def pytest_terminal_summary(terminalreporter):
    if _rows:
        for row in [("Fault", "Status", "Reported after", "Recovered after"), ("---",) * 4, *_rows]:
            terminalreporter.write_line(f"| {' | '.join(row)} |")
