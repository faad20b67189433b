"""The installed `fire` command."""

import subprocess
import sys
from pathlib import Path

FIRE_EXECUTABLE = Path(sys.executable).with_name("fire")
ROOT = Path(__file__).resolve().parents[2]


def run_fire(*arguments, timeout=170, **options):
    """Run `fire` with `arguments` and the `subprocess.run` `options`, and return the completed process."""
    return subprocess.run(
        [FIRE_EXECUTABLE, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options
    )


def assert_rejected(result, *expected_texts):
    """Assert that the command failed without a traceback, and that its standard error contains `expected_texts`."""
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    for expected_text in expected_texts:
        assert str(expected_text) in result.stderr, result.stderr


def run_without_modules(module_names, *arguments):
    """Run `fire` with `arguments` in a process that cannot import `module_names`."""
    import_blocker = f"import sys; sys.modules.update(dict.fromkeys({module_names}))"
    script = f"{import_blocker}; from fire_perception.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
