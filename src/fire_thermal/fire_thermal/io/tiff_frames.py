"""Reads TIFF and GeoTIFF pages, with their no-data value, alpha band, mask, scale and unit."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from fire_common.errors import FireError
from fire_thermal.io.units import convert_declared_unit, parse_unit
from fire_thermal.radiometry.frame_layout import validate_image_size

_GDAL_METADATA_TAG, _GDAL_NODATA_TAG = 42112, 42113
_BAND_PROPERTY = re.compile(r'<Item [^>]*sample="0"[^>]*role="(scale|offset|unittype)"[^>]*>([^<]*)<')
_ALPHA_SAMPLES = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def has_radiometric_page(path: Path) -> bool:
    """Return whether the first page of the TIFF `path` has one band of more than 8 bits, and at most an alpha band."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0].aspage()
        return page.bitspersample > 8 and page.samplesperpixel <= 2


def read_tiff_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield each full-resolution page of the TIFF `path`, with NaN for pixels that hold no data."""
    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [page for entry in tiff.pages if not (page := entry.aspage()).is_reduced]
            if not pages or _has_unreadable_page(tiff):
                raise ValueError("a page is missing")
            for page, next_page in zip(pages, [*pages[1:], None], strict=True):
                if not page.is_mask:
                    yield _read_page(page, next_page if next_page and next_page.is_mask else None)
    except (FireError, OSError):
        raise
    except Exception as error:  # tifffile and its codecs raise many types for malformed data
        raise FireError(f"the TIFF is corrupt or truncated: {error}") from None


def _has_unreadable_page(tiff: tifffile.TiffFile) -> bool:
    """Return whether the last page that could be read links to another. tifffile only logs that."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _read_page(page: tifffile.TiffPage, mask_page: tifffile.TiffPage | None) -> np.ndarray:
    validate_image_size(page.imagewidth, page.imagelength)
    if page.samplesperpixel > 2 or page.imagedepth > 1:
        raise FireError(f"it has {page.samplesperpixel} bands, like a colour image, and not one band of temperatures")
    bands = page.asarray()
    samples, *extra_bands = np.moveaxis(bands, page.axes.index("S"), 0) if "S" in page.axes else [bands]
    if samples.itemsize == 1:
        return samples
    is_missing = np.zeros(samples.shape, bool)
    for band in extra_bands:
        if page.extrasamples[0] not in _ALPHA_SAMPLES and not ((band == 0) | (band == band.max())).all():
            raise FireError("its second band is not an alpha band: export the band of temperatures alone")
        is_missing |= band == 0
    if mask_page and mask_page.shape == samples.shape:
        is_missing |= mask_page.asarray() == 0
    if nodata_text := page.tags.valueof(_GDAL_NODATA_TAG):
        nodata = float(nodata_text.replace(",", "."))
        # The tag is decimal text, which some writers round to six digits.
        is_missing |= np.abs(samples - np.float64(nodata)) <= abs(nodata) * 5e-6 if np.isfinite(nodata) else False
    if is_missing.any():
        samples = np.where(is_missing, np.float32(np.nan), samples)
    properties = dict(_BAND_PROPERTY.findall(page.tags.valueof(_GDAL_METADATA_TAG, "")))
    scale, offset = float(properties.get("scale", 1)), float(properties.get("offset", 0))
    if (scale, offset) != (1, 0):
        samples = samples * scale + offset
    return convert_declared_unit(samples, parse_unit(properties.get("unittype", "")))
