"""Detects sensor saturation in an image whose saturation temperature is not declared."""

import numpy as np

from fire_thermal.radiometry.declaration import clear_declaration_bits

# The fractional part of saturated pixels in bags that were recorded from thermal_driver 0.1.
_SATURATION_MARKER = 2.0**-10
_MIN_CEILING_C = 110.0
_HIGH_GAIN_CEILINGS_C = (139.0, 151.0)


def infer_ceiling(hot_values: np.ndarray, has_noise: bool) -> float:
    """Return the saturation temperature that `hot_values` show by their marker or by clipping, or else infinity.

    `has_noise` is False for a synthetic frame.
    """
    hot_values = clear_declaration_bits(hot_values)
    max_c = float(hot_values.max())
    max_count = np.count_nonzero(hot_values == max_c)
    if max_c % 1 == _SATURATION_MARKER and max_count > 1:
        return float(hot_values.min(where=hot_values - np.floor(hot_values) == _SATURATION_MARKER, initial=max_c))
    if has_noise:
        is_plausible_ceiling = max_c >= _MIN_CEILING_C
    else:  # every region of a synthetic frame is uniform, so only the common ceilings count
        is_plausible_ceiling = _HIGH_GAIN_CEILINGS_C[0] < max_c < _HIGH_GAIN_CEILINGS_C[1]
    is_clipped = is_plausible_ceiling and max_count >= 4 and 2 * max_count > np.count_nonzero(hot_values > max_c - 1)
    return max_c if is_clipped else np.inf
