"""Estimates a position and a calibrated covariance from viewing rays."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fire_common.geometry.laser_scan import find_ranges_m
from fire_perception.fusion.state import IncidentState

SIGMAS_95 = 2.7955  # the ellipsoid of this many standard deviations has a probability of 95%
_MAX_RAYS = 48
_MIN_RAYS = 4
_MIN_PARALLAX_RAD = math.radians(4)
_MAX_RESIDUAL_RAD = math.radians(3)  # rays that disagree by more do not point at one stationary object
_MAX_RELATIVE_ERROR = 0.15
_MIN_DEPRESSION_SINE = math.sin(math.radians(5))  # a shallower ray gives an ill-conditioned intersection
_DEPTH_RELATIVE_ERROR = 0.03
_SCAN_RANGE_ERROR_M = 0.25
_IDENTITY = np.eye(3)


@dataclass(frozen=True)
class Ray:
    """A line of sight to a fire, in the world frame."""

    origin: np.ndarray
    direction: np.ndarray  # a unit vector
    noise_rad: float  # standard deviation of the fire's direction within the box
    size_rad: float  # half the box's width

    def transform(self, pose: np.ndarray) -> "Ray":
        """Return this ray in the frame in which its current frame has `pose`."""
        return replace(self, origin=pose[:3, :3] @ self.origin + pose[:3, 3], direction=pose[:3, :3] @ self.direction)

    def contains_point(self, point: np.ndarray, margin_m: float) -> bool:
        """Return whether `point` is inside the cone of the box, widened by `margin_m`."""
        range_m = float((point - self.origin) @ self.direction)
        distance_m = math.dist(self.origin + range_m * self.direction, point)
        return range_m > 0 and distance_m <= margin_m + range_m * self.size_rad


@dataclass(frozen=True)
class PositionEstimate:
    """A point in the world frame and its 3x3 covariance."""

    point: np.ndarray
    covariance: np.ndarray

    @classmethod
    def from_state(cls, state: IncidentState) -> "PositionEstimate | None":
        """Return the position in `state`, or None."""
        if not (state.position and state.position_covariance):
            return None
        return cls(np.array(state.position), np.reshape(state.position_covariance, (3, 3)))

    def transform(self, pose: np.ndarray) -> "PositionEstimate":
        """Return this estimate in the frame in which its current frame has `pose`."""
        rotation = pose[:3, :3]
        return PositionEstimate(rotation @ self.point + pose[:3, 3], rotation @ self.covariance @ rotation.T)

    @cached_property
    def error_m(self) -> float:
        """The radius of a sphere that contains the 95% ellipsoid."""
        return SIGMAS_95 * math.sqrt(self.covariance.trace())


@dataclass(frozen=True)
class PoseError:
    """The systematic pose error, which is constant during a pass and does not average out over rays."""

    position_m: float
    angle_rad: float


class RayBundle:
    """A bounded set of rays from well-separated viewpoints."""

    def __init__(self) -> None:
        self.rays: list[Ray] = []
        self._spacing_m = 0.05

    def add_ray(self, ray: Ray) -> bool:
        """Store `ray` if its origin is a new viewpoint, and return whether it was stored."""
        if self.rays and math.dist(ray.origin, self.rays[-1].origin) < self._spacing_m:
            return False
        self.rays.append(ray)
        if len(self.rays) > _MAX_RAYS:
            origins = np.array([stored_ray.origin for stored_ray in self.rays])
            self._spacing_m = max(float(np.linalg.norm(np.ptp(origins, axis=0))) / _MAX_RAYS, 0.05)
            self.rays = self.rays[::2]
        return True


def triangulate_rays(rays: list[Ray], pose_error: PoseError) -> PositionEstimate | None:
    """Return the point that minimizes the angular residuals of `rays`, or None for low parallax or large residuals."""
    if len(rays) < _MIN_RAYS:
        return None
    origins, directions = np.array([ray.origin for ray in rays]), np.array([ray.direction for ray in rays])
    normal_projectors = _IDENTITY - directions[:, :, None] * directions[:, None, :]
    if (directions @ directions.T).min() > math.cos(_MIN_PARALLAX_RAD):
        return None
    point = np.linalg.solve(normal_projectors.sum(0), np.einsum("nij,nj->i", normal_projectors, origins))
    for _ in range(3):  # Gauss-Newton removes the linear solution's bias toward the cameras
        ranges = np.linalg.norm(point - origins, axis=1)
        if ranges.min() < 0.1:
            return None
        sight_lines = (point - origins) / ranges[:, None]
        jacobians = (_IDENTITY - sight_lines[:, :, None] * sight_lines[:, None, :]) / ranges[:, None, None]
        if (sight_lines @ sight_lines.T).min() > math.cos(_MIN_PARALLAX_RAD):
            return None
        inverse_information = np.linalg.inv(np.einsum("nij,njk->ik", jacobians, jacobians))
        point = point + inverse_information @ np.einsum("nij,nj->i", jacobians, directions - sight_lines)
    # Estimate the noise from the residuals. The expected noise is a prior with four degrees of freedom.
    expected_variance = float(np.mean([ray.noise_rad**2 for ray in rays]))
    ray_variance = (float(np.square(directions - sight_lines).sum()) + 4 * expected_variance) / (2 * len(rays) - 3 + 4)
    if ray_variance > max(_MAX_RESIDUAL_RAD**2, 4 * expected_variance):
        return None
    # A systematic orientation error rotates every ray equally.
    rotation_jacobians = np.cross(_IDENTITY[None], sight_lines[:, None, :])
    rotation_sensitivity = inverse_information @ np.einsum("nij,nkj->ik", jacobians, rotation_jacobians)
    covariance = (
        ray_variance * inverse_information
        + pose_error.angle_rad**2 * rotation_sensitivity @ rotation_sensitivity.T
        + pose_error.position_m**2 * _IDENTITY
    )
    return _reject_if_imprecise(PositionEstimate(point, covariance), float(ranges.mean()))


def locate_at_range(ray: Ray, ranges_m: list[float], pose_error: PoseError) -> PositionEstimate:
    """Return the point at `ranges_m[0]` along `ray`. The other ranges, sampled nearby, add to its variance."""
    range_m = ranges_m[0]
    variance = (_DEPTH_RELATIVE_ERROR * range_m) ** 2 + ((max(ranges_m) - min(ranges_m)) / 2) ** 2
    axial_projector = np.outer(ray.direction, ray.direction)
    return PositionEstimate(
        ray.origin + range_m * ray.direction,
        _compute_lateral_covariance(ray, range_m, pose_error) + variance * axial_projector,
    )


def locate_in_scan(ray: Ray, points: np.ndarray, ground_z_m: float, pose_error: PoseError) -> PositionEstimate | None:
    """Return the point of `ray` at the nearest of the laser scan's `points` in its direction, or None."""
    ranges_m = find_ranges_m(points, ray.origin, ray.direction, ray.size_rad)
    if not ranges_m:
        return None
    # The scan marks the near side of the fuel, whose center is about one radius further.
    range_m = ranges_m[0] * (1 + ray.size_rad)
    if ray.origin[2] + ranges_m[0] * ray.direction[2] < ground_z_m - _SCAN_RANGE_ERROR_M:
        return None  # the fire is on the floor in front of that obstacle
    return locate_at_range(ray, [range_m, range_m + 2 * max(_SCAN_RANGE_ERROR_M, range_m * ray.size_rad)], pose_error)


def locate_on_ground(
    ray: Ray, ground_z_m: float, ground_error_m: float, pose_error: PoseError
) -> PositionEstimate | None:
    """Return the intersection of `ray` with the plane at `ground_z_m`, or None if the ray is too shallow."""
    height_m, depression_sine = ray.origin[2] - ground_z_m, -ray.direction[2]
    if height_m <= 0 or depression_sine < _MIN_DEPRESSION_SINE:
        return None
    range_m, slope = height_m / depression_sine, ray.direction / ray.direction[2]
    plane_projector = _IDENTITY - np.outer(slope, _IDENTITY[2])
    covariance = plane_projector @ _compute_lateral_covariance(
        ray, range_m, pose_error
    ) @ plane_projector.T + ground_error_m**2 * np.outer(slope, slope)
    return PositionEstimate(ray.origin + range_m * ray.direction, covariance)


def _compute_lateral_covariance(ray: Ray, range_m: float, pose_error: PoseError) -> np.ndarray:
    normal_projector = _IDENTITY - np.outer(ray.direction, ray.direction)
    return (
        range_m**2 * (ray.noise_rad**2 + pose_error.angle_rad**2) * normal_projector
        + pose_error.position_m**2 * _IDENTITY
    )


def _reject_if_imprecise(position: PositionEstimate, range_m: float) -> PositionEstimate | None:
    return position if math.sqrt(position.covariance.trace()) <= _MAX_RELATIVE_ERROR * range_m else None
