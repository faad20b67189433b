"""Runs any set of nodes in one process, since rclpy has no component container."""

import gc
import json
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import rclpy
from rclpy.signals import SignalHandlerOptions

from fire_common import isolation
from fire_common.camera_topics import read_standalone_remappings
from fire_common.credentials import redact_command_line, redact_secrets
from fire_common.errors import FireError
from fire_common.ros import transport
from fire_common.ros.executor import LowOverheadExecutor

if TYPE_CHECKING:
    from fire_common.ros.node import FireNode

SharedT = TypeVar("SharedT")


class NodeContainer:
    """A context manager that owns a ROS context, its nodes and their shared objects.

    `publishes_images` allocates the 32 MB of shared memory in which Fast DDS passes images to other processes.
    """

    def __init__(self, ros_args: Sequence[str] = (), *, publishes_images: bool = False) -> None:
        redact_command_line()
        if publishes_images:
            transport.use_large_frame_profile()
        transport.reuse_frame_memory()
        sys.setswitchinterval(0.001)  # by default a frame may wait 5 ms each time it needs the GIL
        self.nodes: list[FireNode] = []
        self.interrupted = False
        self._shared_objects: dict[Hashable, Any] = {}
        self.context = rclpy.Context()
        try:
            rclpy.init(
                args=["fire", *map(_quote_url_list, ros_args)],
                context=self.context,
                signal_handler_options=SignalHandlerOptions.NO,
            )
        except RuntimeError as error:
            raise FireError(f"ROS cannot start: {' '.join(str(error).split())}") from None
        self.executor = LowOverheadExecutor(context=self.context)

    def get_shared(self, key: Hashable, create: Callable[[], SharedT]) -> SharedT:
        """Return the object that all nodes share under `key`, calling `create` on first use."""
        if key not in self._shared_objects:
            self._shared_objects[key] = create()
        return self._shared_objects[key]  # type: ignore[no-any-return]

    def spin(self, until: Callable[[], bool] = lambda: False) -> None:
        """Start the nodes and run their callbacks until `until()` is true, or SIGINT or SIGTERM arrives."""
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, lambda *_: setattr(self, "interrupted", True))
        for node in self.nodes:
            if self.executor.add_node(node):
                node.start()
        transport.release_free_memory()
        gc.freeze()  # otherwise each full collection traverses all the libraries and delays a frame by 50 ms
        while not self.interrupted and not until():
            self.executor.process_events()

    def spin_for(self, duration_s: float, until: Callable[[], bool] = lambda: False) -> None:
        """Spin for at most `duration_s`, or until `until()` is true. Raise KeyboardInterrupt if interrupted."""
        deadline_s = time.monotonic() + duration_s
        self.spin(lambda: until() or time.monotonic() > deadline_s)
        if self.interrupted:
            raise KeyboardInterrupt

    def __enter__(self) -> "NodeContainer":
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop()
        self.executor.shutdown(timeout_sec=0.1)
        for node in self.nodes:
            node.destroy_node()
        self.context.try_shutdown()
        gc.unfreeze()


def _quote_url_list(argument: str) -> str:
    """Make the value of `NAME_urls:=[...]` one YAML string, because ROS rejects an unquoted URL in a list."""
    match = re.fullmatch(r"([\w/:]+_urls:=)(\[.*)", argument, re.DOTALL)
    return match[1] + json.dumps(match[2], ensure_ascii=False) if match else argument


def exit_immediately(exit_code: int = 0) -> NoReturn:
    """Exit after the container has closed, without joining threads that are blocked in a device or a library."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)


def run_standalone(create_node: Callable[..., "FireNode"], *, publishes_images: bool = False) -> NoReturn:
    """Run `create_node(container)`, then exit. This is the main function of a node's executable.

    A node that plays a recording is created again before it starts, with the topics that `fire run` would give it.
    """
    arguments = sys.argv[1:]
    try:
        remappings = isolation.format_remappings(read_standalone_remappings(arguments))
        with NodeContainer([*arguments, *remappings], publishes_images=publishes_images) as container:
            node = create_node(container)
            namespace = node.get_namespace()
            if not node.plays_recording:
                container.spin()
        if node.plays_recording:
            if not any("__ns:=" in argument for argument in arguments):
                namespace = isolation.RECORDING_NAMESPACE
            print(isolation.describe_isolation(namespace), file=sys.stderr)
            remappings = isolation.build_remapping_arguments(namespace)
            with NodeContainer([*arguments, *remappings], publishes_images=publishes_images) as container:
                create_node(container, node.copy_options(namespace))
                container.spin()
    except FireError as error:
        print(f"error: {redact_secrets(str(error))}", file=sys.stderr)
        exit_immediately(2)
    except KeyboardInterrupt:
        pass
    exit_immediately()
