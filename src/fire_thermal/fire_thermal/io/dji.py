"""Reads DJI R-JPEGs through the DJI Thermal SDK, because their calibration is not published."""

import ctypes

import numpy as np

from fire_common.errors import FireError
from fire_thermal.radiometry.declaration import declare_celsius
from fire_thermal.radiometry.frame_layout import validate_image_size

SDK_LIBRARY = "libdirp.so"


def decode_dji_frame(jpeg: bytes) -> np.ndarray:
    """Return the temperatures of the R-JPEG `jpeg` in declared °C, with the file's own measurement parameters."""
    try:
        sdk = ctypes.CDLL(SDK_LIBRARY)
    except OSError as error:
        raise FireError(
            "it is a DJI R-JPEG, whose temperatures need the DJI Thermal SDK. Download the SDK from DJI and add the "
            f"directory of its {SDK_LIBRARY} to LD_LIBRARY_PATH, or convert the file to a float TIFF in °C ({error})"
        ) from None

    def call_sdk(function_name: str, *arguments: object) -> None:
        if return_code := getattr(sdk, function_name)(*arguments):
            raise FireError(f"the DJI Thermal SDK cannot read it: {function_name} returned {return_code}")

    handle, size = ctypes.c_void_p(), (ctypes.c_int32 * 2)()
    call_sdk("dirp_create_from_rjpeg", jpeg, len(jpeg), ctypes.byref(handle))
    try:
        call_sdk("dirp_get_rjpeg_resolution", handle, size)
        width, height = size
        validate_image_size(width, height)
        celsius = np.empty((height, width), np.float32)
        call_sdk("dirp_measure_ex", handle, ctypes.c_void_p(celsius.ctypes.data), celsius.nbytes)
    finally:
        sdk.dirp_destroy(handle)
    return declare_celsius(celsius)
