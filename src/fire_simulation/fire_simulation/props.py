"""Scene objects: fuel, and objects that resemble a fire in color or in temperature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from fire_simulation.burning import Flame
from fire_simulation.noise import generate_turbulence, sample_texture
from fire_simulation.sprites import Point, SceneObject, Sprite, create_glow


@dataclass(frozen=True)
class PropPart:
    """A rectangle or an ellipse, in centimeters to the right of and above a prop's base."""

    box: tuple[int, int, int, int]
    bgr: tuple[int, int, int]
    celsius: float = 21.0
    is_ellipse: bool = False


@dataclass(frozen=True)
class Prop(SceneObject):
    """A rigid object that is drawn from `parts` and moves at a constant speed."""

    base: Point
    parts: Sequence[PropPart]
    speed_m_per_s: float = 0.0  # along y, across the view of a camera that looks along x

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        return [replace(self._sprites[0], base=self._compute_base(time_s))]

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        return [replace(self._sprites[1], base=self._compute_base(time_s))]

    def _compute_base(self, time_s: float) -> Point:
        return self.base[0], self.base[1] + self.speed_m_per_s * time_s, self.base[2]

    @cached_property
    def _sprites(self) -> tuple[Sprite, Sprite]:
        half_width_cm = max(max(-part.box[0], part.box[2]) for part in self.parts) + 2
        height_cm = max(part.box[3] for part in self.parts) + 2
        layers = np.full((height_cm, 2 * half_width_cm, 4), (40, 40, 40, 20), np.float32)
        opacity = np.zeros(layers.shape[:2], np.float32)
        grid_y, grid_x = np.mgrid[height_cm:0:-1, -half_width_cm:half_width_cm]
        for part in self.parts:
            x1, y1, x2, y2 = part.box
            dx, dy = (2 * grid_x - x1 - x2) / (x2 - x1), (2 * grid_y - y1 - y2) / (y2 - y1)
            part_mask = (np.hypot(dx, dy) if part.is_ellipse else np.maximum(abs(dx), abs(dy))) <= 1
            layers[part_mask], opacity[part_mask] = (*part.bgr, part.celsius), 1
            layers[part_mask, :3] *= (1 - 0.12 * dx - 0.1 * dx * dx)[part_mask, None]
        gain_texture = 1 + 0.02 * sample_texture(generate_turbulence(0, 8, 0.9), opacity.shape)[..., None]
        bgr, celsius = cv2.convertScaleAbs(layers[..., :3] * gain_texture), layers[..., 3].copy()
        return Sprite(bgr, opacity, self.base, height_cm / 100), Sprite(celsius, opacity, self.base, height_cm / 100)


_DARK_BGR, _STEEL_BGR = (28, 28, 30), (125, 125, 122)
PALLETS = (
    *(PropPart((left, 0, left + 10, 24), (30, 40, 52)) for left in (-44, -5, 34)),
    *(PropPart((-48 + bottom // 4, bottom, 46 + bottom // 5, bottom + 4), (44, 62, 82)) for bottom in (0, 10, 20)),
)
STOVE = (
    *(PropPart((left, 0, left + 5, 16), _DARK_BGR, 40) for left in (-23, 18)),
    PropPart((-5, 70, 5, 130), (44, 44, 46), 90),
    PropPart((-25, 14, 25, 72), (46, 46, 48), 170),
    PropPart((-17, 24, 17, 60), _DARK_BGR, 210),
    PropPart((-28, 70, 28, 75), (60, 60, 62), 190),
    PropPart((10, 40, 15, 44), _STEEL_BGR, 120),
)
PERSON = (
    *(PropPart((left, 0, left + 15, 90), (84, 56, 40), 27) for left in (-17, 2)),
    *(PropPart((left, 76, left + 8, 90), (120, 145, 195), 33, is_ellipse=True) for left in (-29, 21)),
    *(PropPart((left, 84, left + 11, 148), (42, 34, 140), 27, is_ellipse=True) for left in (-30, 19)),
    PropPart((-21, 84, 21, 148), (46, 38, 160), 28),
    PropPart((-10, 154, 10, 177), (30, 38, 50), 30, is_ellipse=True),
    PropPart((-9, 147, 9, 171), (120, 145, 195), 35, is_ellipse=True),
)
FORKLIFT = (
    *(PropPart((left, 90, left + 5, 190), _DARK_BGR) for left in (-45, 35)),
    PropPart((-48, 186, 44, 192), _DARK_BGR),
    PropPart((62, 8, 70, 200), _DARK_BGR),
    PropPart((62, 6, 150, 11), _STEEL_BGR),
    PropPart((-85, 22, 60, 95), (30, 150, 190), 32),
    PropPart((-85, 40, -40, 110), (28, 135, 175), 48),
    *(PropPart((left, 0, left + 48, 48), _DARK_BGR, 28, is_ellipse=True) for left in (-72, 8)),
    PropPart((-96, 50, -86, 125), _STEEL_BGR, 220),  # the exhaust
)


@dataclass(frozen=True)
class Lamp(SceneObject):
    """A warm filament lamp on a stand, with a slight mains shimmer."""

    base: Point

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        halo = create_glow(self._bulb_position, 1.1, (70, 160, 255), 0.6 + 0.02 * math.sin(40 * time_s))
        return [
            *self._stand.get_color_sprites(time_s),
            halo,
            create_glow(self._bulb_position, 0.32, (215, 245, 255), 4),
        ]

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        return [*self._stand.get_thermal_sprites(time_s), create_glow(self._bulb_position, 0.22, 95.0, 2)]

    @property
    def _bulb_position(self) -> Point:
        return self.base[0], self.base[1], self.base[2] + 1.5

    @cached_property
    def _stand(self) -> Prop:
        return Prop(self.base, (PropPart((-2, 0, 2, 145), _DARK_BGR), PropPart((-18, 0, 18, 5), _DARK_BGR)))


@dataclass(frozen=True)
class Television(SceneObject):
    """A large screen that shows a flame from `start_s` to `end_s`. Its panel stays at 33 °C."""

    base: Point
    start_s: float
    end_s: float
    seed: int = 0

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        x, y, z = self.base
        flame_sprites = Flame((x, y, z + 0.72), self.start_s, 0.85, seed=self.seed).get_color_sprites(time_s)[1:]
        return self._housing.get_color_sprites(time_s) + (flame_sprites if time_s < self.end_s else [])

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        return self._housing.get_thermal_sprites(time_s)

    @cached_property
    def _housing(self) -> Prop:
        cabinet, frame = PropPart((-60, 0, 60, 58), (60, 80, 104)), PropPart((-84, 60, 84, 160), (12, 12, 12), 28)
        return Prop(self.base, (cabinet, frame, PropPart((-80, 64, 80, 156), (34, 26, 24), 33)))


@dataclass(frozen=True)
class GlassWindow(SceneObject):
    """Glass that is transparent to the color camera and opaque to the thermal camera."""

    base: Point

    def get_color_sprites(self, time_s: float) -> list[Sprite]:
        pane = self._pane.get_color_sprites(time_s)[0]
        return [replace(pane, opacity=pane.opacity * 0.1), *self._frame.get_color_sprites(time_s)]

    def get_thermal_sprites(self, time_s: float) -> list[Sprite]:
        return self._pane.get_thermal_sprites(time_s) + self._frame.get_thermal_sprites(time_s)

    @cached_property
    def _pane(self) -> Prop:
        return Prop(self.base, (PropPart((-110, 0, 110, 240), (190, 175, 150), 23),))

    @cached_property
    def _frame(self) -> Prop:
        frame_boxes = ((-114, 0, -108, 240), (108, 0, 114, 240), (-114, 236, 114, 242), (-114, 0, 114, 6))
        return Prop(self.base, [PropPart(box, _STEEL_BGR) for box in frame_boxes])
