"""Random shapes of light sources. Each function draws in grey levels on a square black `patch`."""

import string

import cv2
import numpy as np


def _draw_lamp(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a bulb or the sun, sometimes with rays."""
    side = len(patch)
    center = side // 2
    radius = max(1, round(side * rng.uniform(0.05, 0.14)))
    axes = radius, max(1, round(radius * rng.uniform(0.7, 1)))
    cv2.ellipse(patch, (center, center), axes, 0, 0, 360, 255, -1, cv2.LINE_AA)
    if rng.random() < 0.35:
        for angle in rng.uniform(0, np.pi) + np.linspace(0, np.pi, rng.integers(2, 7), endpoint=False):
            ray = np.array([np.cos(angle), np.sin(angle)]) * side * rng.uniform(0.2, 0.4)
            start, end = np.array([center - ray, center + ray], int).tolist()
            cv2.line(patch, start, end, 130, 1, cv2.LINE_AA)


def _draw_vehicle_lights(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw pairs of headlights or tail lights."""
    side = len(patch)
    for x, y in rng.uniform(0.3, 0.7, (rng.integers(1, 4), 2)) * side:
        radius = max(1, round(side * rng.uniform(0.015, 0.045)))
        for offset in np.array([-1, 1]) * radius * rng.uniform(1.3, 3):
            cv2.circle(patch, (int(x + offset), int(y)), radius, 255, -1, cv2.LINE_AA)


def _draw_sign(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw neon letters, often inside an outline of tubes or bulbs."""
    side = len(patch)
    thickness = max(1, round(side * rng.uniform(0.006, 0.022)))
    for row in range(rng.integers(1, 4)):
        word = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(3, 7)))
        origin = side // 4, int(side * (0.42 + 0.13 * row))
        cv2.putText(patch, word, origin, int(rng.integers(0, 8)), side / 42 / len(word), 255, thickness, cv2.LINE_AA)
    corner_count = rng.choice([4, 4, 6, 24])
    angles = np.linspace(0, 2 * np.pi, corner_count + 1) + rng.choice([0, np.pi / 4])
    outline = (0.5 + np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.28, 0.4, 2)) * side
    variant = rng.random()
    if variant < 0.35:
        cv2.polylines(patch, [outline.astype(np.int32)], True, 255, thickness, cv2.LINE_AA)
    elif variant < 0.7:
        positions = np.linspace(0, corner_count, 30)
        for center in np.stack([np.interp(positions, np.arange(corner_count + 1), axis) for axis in outline.T], 1):
            cv2.circle(patch, center.astype(int).tolist(), thickness, 255, -1, cv2.LINE_AA)


def _draw_panel(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a lampshade, a lit window or a screen."""
    top, height = rng.uniform(0.05, 0.2, 2)  # half of the top edge and of the height
    bottom = top * rng.choice([1, rng.uniform(1.1, 1.7)])
    corners = 0.5 + np.array([(-top, -height), (top, -height), (bottom, height), (-bottom, height)])
    cv2.fillConvexPoly(patch, (corners * len(patch)).astype(np.int32), int(rng.integers(110, 255)), cv2.LINE_AA)


def _draw_strip_lights(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw parallel strip lights, usually near horizontal."""
    side = len(patch)
    angle = rng.normal(0, 0.3) if rng.random() < 0.6 else rng.uniform(0, np.pi)
    direction, normal = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * side
    half_length = direction * rng.uniform(0.15, 0.4)
    thickness = max(1, round(side * rng.uniform(0.02, 0.14)))
    for row in range(rng.choice([1, 1, 2, 3])):
        center = side / 2 + normal * (row * rng.uniform(0.08, 0.16) - 0.08)
        start, end = np.array([center - half_length, center + half_length], int).tolist()
        cv2.line(patch, start, end, 255, thickness, cv2.LINE_AA)


def _draw_glare(patch: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a row of overlapping headlights above their reflections on a road."""
    side = len(patch)
    for x, y in (rng.normal(0.5, (0.13, 0.03), (rng.integers(2, 8), 2)) * side).astype(int).tolist():
        width, height = (1 + rng.uniform(0.02, (0.1, 0.06)) * side).astype(int).tolist()
        if rng.random() < 0.5:
            cv2.ellipse(patch, (x, y + 3 * height), (width, 2 * height), 0, 0, 360, int(rng.integers(50, 200)), -1)
        cv2.ellipse(patch, (x, y), (width, height), 0, 0, 360, 255, -1, cv2.LINE_AA)


# A function that is listed twice is chosen twice as often.
_DRAW_FUNCTIONS = (
    _draw_lamp,
    _draw_lamp,
    _draw_vehicle_lights,
    _draw_glare,
    _draw_glare,
    _draw_strip_lights,
    _draw_strip_lights,
    _draw_sign,
    _draw_sign,
    _draw_panel,
)


def create_light_mask(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Return a square greyscale image of `side_px` with one random shape."""
    patch = np.zeros((side_px, side_px), np.uint8)
    _DRAW_FUNCTIONS[rng.integers(len(_DRAW_FUNCTIONS))](patch, rng)
    return patch
