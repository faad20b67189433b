"""A command rejects input that exceeds a limit, without exceeding a memory limit itself."""

import resource
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from support.command import assert_rejected, run_fire

MEMORY_LIMIT_BYTES = 1200 << 20  # of the data segment; the libraries reserve half of it
NESTED_ALIASES = "".join(
    f"      - &a{index} [{', '.join([f'*a{index - 1}' if index else 'ha'] * 9)}]\n" for index in range(12)
)


def write_huge_png(path, side=40_000):
    def encode_chunk(chunk_type, data):
        return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))

    header = encode_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 16, 0, 0, 0, 0))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + header
        + encode_chunk(b"IDAT", zlib.compress(bytes(1 << 20)))
        + encode_chunk(b"IEND", b"")
    )


def make_sparse_writer(size):
    def write_file(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write_file


def make_text_writer(content):
    return lambda path: path.write_text(content)


PARAMS_FILE_COMMAND = ("detect", "a.jpg", "--params-file")
CASES = {
    "bomb.png": (write_huge_png, ["detect"], "megapixels"),
    "thermal bomb.png": (write_huge_png, ["hotspots"], "megapixels"),
    "oversized.jpg": (make_sparse_writer(4 << 30), ["detect"], "limit"),
    "bomb.tiff": (
        lambda path: Image.new("I;16", (6000, 6000)).save(path, compression="tiff_lzw"),
        ["hotspots"],
        "limit",
    ),
    "bomb.npy": (lambda path: np.lib.format.open_memmap(path, "w+", "f4", (30_000, 30_000)), ["hotspots"], "limit"),
    "oversized.csv": (make_sparse_writer(4 << 30), ["hotspots"], "limit"),
    "pairs.csv": (make_sparse_writer(4 << 30), ["register"], "limit"),
    "oversized.yaml": (make_sparse_writer(4 << 30), PARAMS_FILE_COMMAND, "limit"),
    "aliases.yaml": (
        make_text_writer(f"fusion:\n  ros__parameters:\n    cameras:\n{NESTED_ALIASES}"),
        PARAMS_FILE_COMMAND,
        "limit",
    ),
    "deep.yaml": (make_text_writer("[" * 100_000), PARAMS_FILE_COMMAND, "nested"),
    "cameras.yaml": (
        make_text_writer(f"fusion: {{ros__parameters: {{cameras: {[f'c{index}' for index in range(33)]}}}}}"),
        PARAMS_FILE_COMMAND,
        "32",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_oversized_input_is_rejected_within_memory_limit(tmp_path, name):
    write_file, command, expected_error = CASES[name]
    write_file(tmp_path / name)
    result = run_fire(
        *command,
        tmp_path / name,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES,) * 2),
    )
    assert_rejected(result, expected_error)
