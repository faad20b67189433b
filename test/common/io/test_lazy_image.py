import av
import numpy as np
import pytest

from fire_common.io.lazy_image import LazyImage


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv422p", "yuv444p"])
@pytest.mark.parametrize("size", [(320, 180), (322, 180), (320, 181)])
def test_a_crop_has_the_pixels_of_the_converted_frame(pixel_format, size):
    bgr = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(bgr, "bgr24").reformat(format=pixel_format)
    frame.colorspace = 1  # BT.709
    expected = np.asarray(LazyImage(frame))
    for index in (np.s_[33:90, 17:131], np.s_[179:400, 319:400], np.s_[:, -5:], np.s_[::2, ::2], np.s_[5:5, :], 7):
        assert np.array_equal(LazyImage(frame)[index], expected[index])
