"""A single-threaded executor with less overhead per message than rclpy's."""

import time
from contextlib import ExitStack, suppress
from typing import Any

from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription
from rclpy.timer import Timer

_POLL_PERIOD_S = 0.1


class LowOverheadExecutor(SingleThreadedExecutor):
    """Serves subscriptions and timers directly, and polls all other entities through rclpy ten times a second.

    For each message, rclpy builds two wait sets of all entities in Python and runs a coroutine, which takes several
    times as long as the callback. Callbacks must be plain functions: a subscription's takes only the message.
    """

    _next_poll_s = 0.0
    _wait_set: Any = None
    _wait_set_size = 0, 0

    def process_events(self) -> None:
        """Run the callbacks that are ready, waiting at most 0.1 s for one."""
        if time.monotonic() >= self._next_poll_s and not self._poll_other_entities():
            self._next_poll_s = time.monotonic() + _POLL_PERIOD_S
        for entity in self._wait_for_entities(max(self._next_poll_s - time.monotonic(), 0.0)):
            try:
                with entity.handle:
                    arguments = _take_arguments(entity)
            except InvalidHandle:  # an earlier callback destroyed it
                continue
            if arguments is not None:
                entity.callback(*arguments)

    def can_execute(self, entity: Any) -> bool:
        """Return whether `entity` belongs in rclpy's wait set."""
        return not isinstance(entity, Subscription | Timer) and super().can_execute(entity)

    def _poll_other_entities(self) -> bool:
        """Run the ready services, clients, QoS events and tasks. Return whether there were any."""
        has_run_task = False
        while True:
            try:
                task, _, _ = self.wait_for_ready_callbacks(timeout_sec=0.0)
            except TimeoutException:
                return has_run_task
            task()
            has_run_task = True
            if error := task.exception():
                raise error

    def _wait_for_entities(self, timeout_s: float) -> list[Any]:
        """Return the ready timers and then the ready subscriptions, each in the order of their creation."""
        nodes = self.get_nodes()
        timers = [timer for node in nodes for timer in node.timers]
        subscriptions = [subscription for node in nodes for subscription in node.subscriptions]
        if not (timers or subscriptions):
            time.sleep(timeout_s)
            return []
        if self._wait_set_size != (size := (len(subscriptions), len(timers))):
            self._wait_set = rclpy_implementation.WaitSet(size[0], 0, size[1], 0, 0, 0, self.context.handle)
            self._wait_set_size = size
        wait_set = self._wait_set
        wait_set.clear_entities()
        with ExitStack() as handles, suppress(InvalidHandle):  # a handle in use is not freed by another thread
            for entities, add_handle in (timers, wait_set.add_timer), (subscriptions, wait_set.add_subscription):
                for entity in entities:
                    handles.enter_context(entity.handle)
                    add_handle(entity.handle)
            wait_set.wait(round(timeout_s * 1e9))
            pointers = {*wait_set.get_ready_entities("timer"), *wait_set.get_ready_entities("subscription")}
            return [entity for entity in (*timers, *subscriptions) if entity.handle.pointer in pointers]
        return []


def _take_arguments(entity: Any) -> tuple[Any, ...] | None:
    """Return the arguments of the callback of the timer or subscription `entity`, or None if it has no event."""
    if isinstance(entity, Subscription):
        message_and_info = entity.handle.take_message(entity.msg_type, entity.raw)
        return message_and_info and message_and_info[:1]
    if not entity.handle.is_timer_ready():  # it was cancelled
        return None
    entity.handle.call_timer()
    return ()
