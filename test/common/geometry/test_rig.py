from types import SimpleNamespace

import numpy as np

from fire_common.geometry.rig import Rig


def test_gps_coordinates_use_east_north_up_frame():
    rig = Rig("map", "enu")
    rig.transforms.add("enu", "map", 0, (0, 0, 0, 0, 0, 0.5**0.5, 0.5**0.5), static=True)  # map x points north
    rig.transforms.add("map", "gps", 0, (100, 0, 0, 0, 0, 0, 1), static=True)
    header = SimpleNamespace(frame_id="gps", stamp=SimpleNamespace(sec=1, nanosec=0))
    assert rig.to_latitude_longitude(np.zeros(3)) is None
    rig.add_gps_fix(SimpleNamespace(header=header, status=SimpleNamespace(status=0), latitude=45.0, longitude=7.0))
    rig.add_gps_fix(SimpleNamespace(header=header, status=SimpleNamespace(status=-1), latitude=0.0, longitude=0.0))
    # At 45°, a degree of latitude is 111,132 m and one of longitude 78,847 m.
    np.testing.assert_allclose(
        rig.to_latitude_longitude(np.array([1100, -500, 0])), (45 + 1000 / 111132, 7 + 500 / 78847), atol=3e-6
    )
