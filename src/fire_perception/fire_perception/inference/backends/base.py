"""The interface of all inference back ends."""

from collections.abc import Collection

import numpy as np

from fire_common.health import Fault


class Backend:
    """Executes a model. `name` is the runtime in use, and `fault` reports degraded operation."""

    name = ""
    fault: Fault | None = None

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the model's output for `tensor`. This method is thread-safe."""
        raise NotImplementedError

    def release_unused_shapes(self, shapes: Collection[tuple[int, ...]]) -> None:
        """Free the resources of input shapes not in `shapes`. No other thread may be in `run`."""

    def close(self) -> None:
        """Release threads and devices."""
