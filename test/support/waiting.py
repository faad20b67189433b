"""Polling and port allocation, without ROS."""

import socket
import time


def wait_until(condition, timeout_s=60):
    """Poll `condition` and return its first truthy result. Fail after `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"the condition was still false after {timeout_s} s"
        time.sleep(0.02)
    return value


def find_free_port():
    """Return an unused TCP port on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
