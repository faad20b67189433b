import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fire_common.transforms import TransformBuffer, pose_to_matrix, to_pose_vector


def make_pose(x, yaw):
    return x, 0, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)


@pytest.fixture
def buffer():
    buffer = TransformBuffer()
    buffer.add("base", "/camera", 0, make_pose(1, 0), static=True)
    buffer.add("map", "base", 101, make_pose(2, math.pi / 2))
    buffer.add("map", "base", 100, make_pose(0, 0))
    return buffer


def test_lookup_interpolates_chain_in_both_directions(buffer):
    pose = buffer.lookup("map", "camera", 100.5)
    np.testing.assert_allclose(pose[:3, 3], (1 + 0.5**0.5, 0.5**0.5, 0), atol=1e-9)
    np.testing.assert_allclose(buffer.lookup("camera", "map", 100.5) @ pose, np.eye(4), atol=1e-9)


def test_lookup_returns_none_for_stale_invalid_or_missing_transform(buffer):
    buffer.add("map", "base", 105, make_pose(3, 0))
    buffer.add("map", "invalid", 0, (math.nan, 0, 0, 0, 0, 0, 1), static=True)
    for frame, time_s in ("camera", 99), ("camera", 103), ("camera", 106), ("invalid", 100), ("unknown", 100):
        assert buffer.lookup("map", frame, time_s) is None
    buffer.clear_dynamic_transforms()
    assert buffer.lookup("map", "camera", 100.5) is None
    assert buffer.lookup("base", "camera", 7) is not None


@pytest.mark.parametrize("rotation_vector", [(0, 0, 0), (0.3, -1.2, 0.5), (0, math.pi, 0), (-2, 1, 2)])
def test_quaternion_conversions_match_scipy(rotation_vector):
    rotation = Rotation.from_rotvec(rotation_vector)
    np.testing.assert_allclose(pose_to_matrix((1, 2, 3, *rotation.as_quat()))[:3, :3], rotation.as_matrix(), atol=1e-9)
    quaternion = to_pose_vector(rotation.as_matrix(), (1, 2, 3))[3:]
    np.testing.assert_allclose(Rotation.from_quat(quaternion).as_matrix(), rotation.as_matrix(), atol=1e-6)
