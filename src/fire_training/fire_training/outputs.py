"""Validation of output paths."""

from pathlib import Path

from fire_common.errors import FireError


def check_output_path(path: Path, overwrite: bool) -> None:
    """Raise FireError unless a file can be written to `path`. An existing file needs `overwrite`."""
    if path.is_dir():
        raise FireError(f"{path} is a directory. Pass a file name.")
    if path.exists() and not overwrite:
        raise FireError(f"{path} exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise FireError(f"the directory {path.parent} does not exist.")


def check_empty_directory(path: Path) -> None:
    """Raise FireError unless the directory `path` is absent or empty."""
    if path.is_file() or any(path.glob("*")):
        raise FireError(f"{path} is not an empty directory. Choose another --out.")
