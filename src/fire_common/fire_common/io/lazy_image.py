"""A decoded video frame that is converted to BGR only at the size that is requested."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from fire_common.boxes import Size
from fire_common.errors import FireError

if TYPE_CHECKING:
    import av

_PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
_MIN_PLANE_REDUCTION = 3  # below this factor, converting the whole frame first costs no more
_REGION_ALIGNMENT_PX = 16  # FFmpeg's vector width; an aligned region gets the same pixels as the whole frame
_converters = threading.local()  # they are not thread-safe, and are slow to create


class LazyImage:
    """An upright 8-bit BGR image. `np.asarray(image)` converts it once; a crop or `resize_image` may not need to."""

    def __init__(self, frame: "av.VideoFrame") -> None:
        self._frame = frame
        self._quarter_turns = round(frame.rotation / 90) % 4  # counterclockwise
        width, height = self._rotate_size((frame.width, frame.height))
        self.shape, self.nbytes = (height, width, 3), 3 * height * width

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._bgr.astype(dtype or np.uint8, copy=bool(copy))

    def __getitem__(self, index: Any) -> np.ndarray:
        """Return the pixels at `index`. For two slices, only that region is converted."""
        is_crop = isinstance(index, tuple) and len(index) == 2 and all(isinstance(part, slice) for part in index)
        if is_crop and self._can_convert_regions:
            rows, columns = (range(*part.indices(length)) for part, length in zip(index, self.shape, strict=False))
            if rows and columns and rows.step == columns.step == 1:
                return self._convert_region(rows, columns)
        return self._bgr[index]

    def copy(self) -> np.ndarray:
        """Return the image as a new array."""
        return self._bgr.copy()

    def resize(self, size: Size, interpolation: int) -> np.ndarray:
        """Return the image at `size`. A large frame is resized before the color conversion, which is faster."""
        source = self._frame
        if source.format.name not in _PLANAR_FORMATS or self.shape[1] < _MIN_PLANE_REDUCTION * size[0]:
            return resize_image(self._bgr, size, interpolation)
        # OpenCV resizes the planes: FFmpeg's scalers sample differently from the way that the model was trained.
        resized = self._create_frame(self._rotate_size(size))
        for plane, resized_plane in zip(source.planes, resized.planes, strict=True):
            plane_size = resized_plane.width, resized_plane.height
            _get_plane_array(resized_plane)[:] = cv2.resize(
                _get_plane_array(plane), plane_size, interpolation=interpolation
            )
        return self._convert_to_bgr(resized, "resized")

    @cached_property
    def _bgr(self) -> np.ndarray:
        return self._convert_to_bgr(self._frame, "full")

    @property
    def _can_convert_regions(self) -> bool:
        is_aligned = not (self._quarter_turns or self.shape[0] % 2 or self.shape[1] % _REGION_ALIGNMENT_PX)
        return is_aligned and self._frame.format.name in _PLANAR_FORMATS and "_bgr" not in vars(self)

    def _convert_region(self, rows: range, columns: range) -> np.ndarray:
        top, bottom = rows.start - rows.start % 2, rows.stop + rows.stop % 2
        left = columns.start - columns.start % _REGION_ALIGNMENT_PX
        right = columns.stop + -columns.stop % _REGION_ALIGNMENT_PX
        region = self._create_frame((right - left, bottom - top))
        for plane, region_plane in zip(self._frame.planes, region.planes, strict=True):
            x, y = left * plane.width // self.shape[1], top * plane.height // self.shape[0]
            source_pixels = _get_plane_array(plane)[y : y + region_plane.height, x : x + region_plane.width]
            _get_plane_array(region_plane)[:] = source_pixels
        bgr = self._convert_to_bgr(region, "region")
        return bgr[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    def _create_frame(self, size: Size) -> "av.VideoFrame":
        """Return an uninitialized frame of `size` in the source frame's pixel format and color space."""
        import av

        frame = av.VideoFrame(*size, self._frame.format.name)
        frame.colorspace, frame.color_range = self._frame.colorspace, self._frame.color_range
        return frame

    def _convert_to_bgr(self, frame: "av.VideoFrame", converter_name: str) -> np.ndarray:
        import av

        converter = _get_converter(converter_name)
        try:
            bgr = converter.reformat(frame, format="bgr24", threads=1).to_ndarray()
        except av.FFmpegError as error:
            raise FireError(f"a {frame.format.name} frame cannot be converted to BGR: {error.strerror}") from None
        if self._quarter_turns:
            rotations = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
            return cv2.rotate(bgr, rotations[self._quarter_turns - 1])
        return np.ascontiguousarray(bgr)

    def _rotate_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self._quarter_turns % 2 else size


ColorImage = np.ndarray | LazyImage


def resize_image(image: ColorImage, size: Size, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Return `image` resized to `size` with the `cv2.INTER_*` `interpolation`."""
    if isinstance(image, LazyImage):
        return image.resize(size, interpolation)
    if image.shape == (1, 1, 3):  # OpenCV 4.5.4 rejects this shape
        image = image.repeat(2, 0)
    return cv2.resize(image, size, interpolation=interpolation)


def _get_converter(name: str) -> Any:
    """Return this thread's converter `name`. A converter keeps its context while the frame size is constant."""
    from av.video.reformatter import VideoReformatter

    if not hasattr(_converters, name):
        setattr(_converters, name, VideoReformatter())
    return getattr(_converters, name)


def _get_plane_array(plane: Any) -> np.ndarray:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
