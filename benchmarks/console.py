"""Measures what the console's viewers cost the composed graph, on a 720p video of a simulated fire.

python benchmarks/console.py [DURATION_S]
"""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from fire_perception.benchmark import inputs
from fire_perception.benchmark.commands import FIRE_COMMAND
from fire_perception.benchmark.measurements import BenchmarkResult, measure_resources
from fire_perception.benchmark.tables import print_markdown_table

REQUEST_RATES_HZ = {"status": 4, "cameras/camera.jpg": 10}  # of the console's page
WARM_UP_S = 8  # until the first alarm's clip is complete


async def poll_route(url: str, rate_hz: float, duration_s: float) -> list[float]:
    """Request `url` at up to `rate_hz` for `duration_s`, and return the response times in seconds."""
    response_times_s, deadline_s = [], time.monotonic() + duration_s
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        while (started_s := time.monotonic()) < deadline_s:
            async with session.get(url) as response:
                await response.read()
            response_times_s.append(time.monotonic() - started_s)
            await asyncio.sleep(1 / rate_hz - response_times_s[-1])
    return response_times_s


async def read_detector_rate_hz(api_url: str) -> float:
    """Return the flame detector's frame rate, or 0 while the console is not served."""
    with contextlib.suppress(aiohttp.ClientConnectionError):
        async with aiohttp.request("GET", f"{api_url}/status") as response:
            sensors = (await response.json())["sensors"]
            return next((sensor["rate_hz"] for sensor in sensors if sensor["name"] == "flame"), 0)
    return 0


async def measure_viewers(api_url: str, pid: int, viewer_count: int, duration_s: float) -> list[object]:
    """Return the table row for `viewer_count` viewers of the graph in the process `pid`."""
    result, routes = BenchmarkResult("console", "720p", 2), list(REQUEST_RATES_HZ) * viewer_count
    with measure_resources(result, [pid]):
        polls = (poll_route(f"{api_url}/{route}", REQUEST_RATES_HZ[route], duration_s) for route in routes)
        *response_times_s, _ = await asyncio.gather(*polls, asyncio.sleep(duration_s))
    cells = ["", "", ""]
    if viewer_count:
        for name, offset in ("status", 0), ("image", 1):
            result.add_times(name, [time_s for times_s in response_times_s[offset::2] for time_s in times_s])
        image_rate_hz = min(map(len, response_times_s[1::2])) / duration_s
        cells = [f"{image_rate_hz:.1f}", *("{p50:.1f} / {p99:.1f}".format(**times) for times in result.ms.values())]
    return [viewer_count, *cells, f"{await read_detector_rate_hz(api_url):.1f}", result.cpu_percent, result.peak_mb]


async def measure_console(api_url: str, pid: int, duration_s: float) -> None:
    """Wait for the graph in the process `pid`, and print a row each for 0, 1 and 5 viewers."""
    deadline_s = time.monotonic() + 60
    while not await read_detector_rate_hz(api_url):
        if time.monotonic() > deadline_s:
            sys.exit(f"{api_url} reported no frames within 60 s")
        await asyncio.sleep(0.2)
    await asyncio.sleep(WARM_UP_S)
    headers = ["Viewers", "Images/s each", "Status, ms", "Image, ms", "Detector, Hz", "CPU, % of a core", "Peak MB"]
    print_markdown_table(headers, [await measure_viewers(api_url, pid, count, duration_s) for count in (0, 1, 5)])


def main() -> None:
    """Start `fire run --web`, and measure it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        video = inputs.write_video(Path(directory, "fire.mp4"), inputs.SIZES["720p"], 300)
        options = [f"--camera={video}", "--no-thermal", "--web", f"--set=web_port={port}", "--set=loop=true"]
        environment = os.environ | {"FIRE_STATE_DIR": directory, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        command = [*FIRE_COMMAND, "run", f"--namespace=/console_{os.getpid()}", *options]
        with subprocess.Popen(command, stdout=sys.stderr, env=environment) as process:
            try:
                duration_s = float(sys.argv[1]) if sys.argv[1:] else 10
                asyncio.run(measure_console(f"http://127.0.0.1:{port}/api", process.pid, duration_s))
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
