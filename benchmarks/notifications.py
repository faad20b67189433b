"""Measures the time from an alarm's publication by fusion to its arrival at a webhook, with a snapshot.

python benchmarks/notifications.py [--alarms 30] [--separate]

The demo graph runs with a second webhook that accepts connections and never responds. Each alarm is cleared, so that
the fire opens a new incident. The latency starts at the stamp of the message on `fire/alarms`.
"""

import argparse
import os
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np

from fire_common.transforms import seconds
from fire_perception.config.isolation import isolate_graph

TARGET_MS = 200


def measure_latencies_ms(alarm_count: int, node_groups: list[str]) -> list[float]:
    """Return the latency of each of `alarm_count` pages. Each of `node_groups` is one process's `--nodes`."""
    from fire_msgs.msg import FireAlarm
    from fire_msgs.srv import IncidentRequest

    from support.receivers import WebhookServer
    from support.ros import Graph

    with WebhookServer() as server, socket.create_server(("127.0.0.1", 0)) as stalled_server, Graph() as graph:
        urls = f"http://127.0.0.1:{stalled_server.getsockname()[1]},{server.url}"
        settings = [f"--set={text}" for text in (f"webhook_urls={urls}", "notify_on_recordings=true", "loop=true")]
        alarms = graph.collect_messages(FireAlarm, "fire/alarms")
        for nodes in node_groups:
            graph.start_fire_run("--preset=demo", f"--nodes={nodes}", *settings)

        def list_pages() -> list[tuple[dict, float]]:
            arrivals = zip(server.events, server.arrival_times_s, strict=False)
            return [(event, time_s) for event, time_s in arrivals if event["level"] == "alarm" and event["page"]]

        for index in range(alarm_count + 1):  # the first page may precede discovery
            graph.wait_until(lambda index=index: len(list_pages()) > index)
            graph.call_service(IncidentRequest, "fire/clear", incident="all")
        stamps_s = {(alarm.incident, alarm.sequence): seconds(alarm.header.stamp) for alarm in alarms}
        pages = list_pages()[1 : alarm_count + 1]
        print(f"{sum(bool(event['snapshot']) for event, _ in pages)} of {len(pages)} had a snapshot", file=sys.stderr)
        return [1000 * (time_s - stamps_s[event["incident"], event["sequence"]]) for event, time_s in pages]


def main() -> None:
    """Print the latencies, and exit with 1 if the slowest exceeds the target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alarms", type=int, default=30)
    parser.add_argument("--separate", action="store_true", help="Run the notifier in its own process.")
    arguments = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
    isolate_graph("/")
    other_nodes = "camera_driver,thermal_driver,flame_detector,smoke_detector,hotspot_detector,fusion,operator"
    with tempfile.TemporaryDirectory() as state_directory:
        os.environ["FIRE_STATE_DIR"] = state_directory
        latencies_ms = measure_latencies_ms(arguments.alarms, ["notifier", other_nodes] if arguments.separate else [""])
    median_ms, p95_ms, max_ms = np.percentile(latencies_ms, (50, 95, 100))
    print(f"alarm to webhook: median {median_ms:.0f} ms, 95% {p95_ms:.0f} ms, maximum {max_ms:.0f} ms")
    sys.exit(int(max_ms > TARGET_MS))


if __name__ == "__main__":
    main()
