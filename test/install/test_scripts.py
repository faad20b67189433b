"""The interpreter search and the CI script, on a PATH of shell stubs."""

import shutil
import subprocess
import sys

import pytest

from support.command import ROOT

VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def bin_directory(tmp_path):
    for name in ("bash", "env", "dirname", "grep", "sort"):
        (tmp_path / name).symlink_to(shutil.which(name))
    return tmp_path


def write_stub(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run_script(name, *arguments, path):
    return subprocess.run([ROOT / name, *arguments], env={"PATH": str(path)}, capture_output=True, text=True)


def test_the_interpreter_is_found_behind_a_broken_shim(bin_directory):
    write_stub(bin_directory / f"shims/python{VERSION}", "exit 127")
    write_stub(bin_directory / f"python{VERSION}", f'exec "{sys.executable}" "$@"')
    result = run_script("scripts/find_python.sh", VERSION, path=f"{bin_directory}/shims:{bin_directory}")
    assert (result.returncode, result.stdout) == (0, f"{sys.executable}\n")


@pytest.mark.parametrize(("version", "is_accepted"), [("3.9", False), ("3.99", True)])
def test_python3_is_accepted_unless_it_is_newer_than_the_requested_version(bin_directory, version, is_accepted):
    write_stub(bin_directory / "python3", f'exec "{sys.executable}" "$@"')
    result = run_script("scripts/find_python.sh", version, path=bin_directory)
    if is_accepted:
        assert (result.returncode, result.stdout) == (0, f"{sys.executable}\n")
    else:
        assert result.returncode == 1 and result.stderr.count("\n") == 1
        assert f"uv python install {version}" in result.stderr


@pytest.mark.parametrize("apt_exit_code", [0, 100])
def test_ci_runs_the_tests_only_if_the_system_packages_were_installed(bin_directory, apt_exit_code):
    write_stub(bin_directory / "dpkg-query", "echo not-installed")
    write_stub(bin_directory / "sudo", 'shift; exec "$@"')
    write_stub(bin_directory / "apt-get", f'case "$*" in *install*) exit {apt_exit_code};; esac')
    write_stub(bin_directory / "make", 'echo "CI=$CI make $*"')
    result = run_script(".ci/run", path=bin_directory)
    assert (result.returncode == 0) == ("CI=true make pytest" in result.stdout) == (apt_exit_code == 0)
