"""Subprocesses for tests, and an rclpy node that communicates with them."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import rclpy
from fire_msgs.msg import FireStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from support.command import FIRE_EXECUTABLE

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Process:
    """A subprocess whose stdout is `output` and whose stderr is `log`."""

    def __init__(self, command, env=None):
        self._directory = tempfile.TemporaryDirectory()
        self._stdout_path, self._stderr_path = Path(self._directory.name, "out"), Path(self._directory.name, "err")
        with self._stdout_path.open("w") as stdout, self._stderr_path.open("w") as stderr:
            self.popen = subprocess.Popen(
                [str(argument) for argument in command], stdout=stdout, stderr=stderr, env=env, preexec_fn=os.setpgrp
            )

    @property
    def output(self):
        """The standard output so far."""
        return self._stdout_path.read_text()

    @property
    def log(self):
        """The standard error so far."""
        return self._stderr_path.read_text()

    def interrupt(self, signal_number=signal.SIGINT):
        """Send `signal_number`, wait for the process to end, and return its exit code."""
        self.popen.send_signal(signal_number)
        try:
            return self.popen.wait(20)
        finally:
            self.kill()

    def kill(self):
        """Send SIGKILL to the process and its children, and wait for it to end."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


class Graph:
    """A unique namespace with a probe node. Use it as a context manager."""

    def __init__(self):
        self.namespace = f"/test_{uuid.uuid4().hex[:8]}"
        self.processes, self.statuses = [], None
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def start_process(self, *command, env=None):
        """Start `command`, which is terminated with the graph, and return the process."""
        self.processes.append(Process(command, env))
        return self.processes[-1]

    def start_fire_run(self, *arguments, env=None):
        """Start `fire run` with `arguments` in this namespace, and return the process."""
        return self.start_process(FIRE_EXECUTABLE, "run", "--namespace", self.namespace, *arguments, env=env)

    def start_node(self, entry_point, ros_args=(), **parameters):
        """Run a node's own executable, given as `module:function`."""
        module, function = entry_point.split(":")
        settings = [argument for name, value in parameters.items() for argument in ("-p", f"{name}:={value}")]
        code = f"from {module} import {function}; {function}()"
        options = "--ros-args", "-r", f"__ns:={self.namespace}", *ros_args, *settings
        return self.start_process(sys.executable, "-c", code, *options)

    def collect_messages(self, message_type, topic, qos=100):
        """Subscribe to `topic`, and return a list that receives its messages while the probe spins."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def wait_for_status(self, condition=lambda status: True, **options):
        """Return the next status that satisfies `condition`."""
        if self.statuses is None:
            self.statuses = self.collect_messages(FireStatus, "fire/status")
        self.statuses.clear()
        return self.wait_until(lambda: next(filter(condition, self.statuses), None), **options)

    def spin_for(self, duration_s, **options):
        """Spin for `duration_s`."""
        deadline = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > deadline, duration_s + 60, **options)

    def wait_until(self, condition, timeout_s=60, repeat=None, period_s=0.05):
        """Spin until `condition()` holds, and return its value. `repeat` is called every `period_s` meanwhile."""
        deadline, next_repeat_s = time.monotonic() + timeout_s, 0
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out\n" + "\n".join(process.log for process in self.processes)
            if repeat and time.monotonic() >= next_repeat_s:
                next_repeat_s = time.monotonic() + period_s
                repeat()
            self._executor.spin_once(timeout_sec=min(period_s, 0.02))
        return value

    def call_service(self, service_type, name, /, **request):
        """Call the service `name` with the fields in `request`, and return the response."""
        client = self.node.create_client(service_type, name)
        self.wait_until(client.service_is_ready)
        future = client.call_async(service_type.Request(**request))
        self.wait_until(future.done)
        return future.result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.interrupt(signal.SIGTERM)  # a background job's children ignore SIGINT
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()
