"""From a TIFF's stored samples to grey values, with bright as high, or to RGB."""

import cv2
import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffPage, TiffPageSeries

from speckseg.core.arrays import Array
from speckseg.io.border import surrounding_value
from speckseg.io.orientation import ORIENTATION_TAG, as_displayed, is_transposed, valid_orientation
from speckseg.io.palette import indices_are_labels

_JPEG_COMPRESSIONS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def is_jpeg(page: TiffPage) -> bool:
    return page.compression in _JPEG_COMPRESSIONS


def decoded(series: TiffPageSeries) -> Array:
    """In the series' shape. YCbCr comes as RGB."""
    page = series.keyframe
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE
    if page.photometric != PHOTOMETRIC.YCBCR or (is_jpeg(page) and not is_planar):
        return series.asarray()
    # tifffile converts YCbCr inside JPEG alone. libtiff knows its subsampling, coefficients and ranges.
    pages = [each.aspage() for each in series.pages if each is not None]
    page.parent.filehandle.seek(0)
    rgba = imagecodecs.tiff_decode(page.parent.filehandle.read(), index=[each.index for each in pages], asrgb=True)
    planes = rgba.reshape(-1, page.imagelength, page.imagewidth, 4)[..., :3]
    rgb = np.stack(list(map(_in_stored_order, planes, pages, strict=True)))
    return (np.moveaxis(rgb, -1, 1) if is_planar else rgb).reshape(series.shape)


def shown_values(samples: Array, page: TiffPage, is_mask: bool) -> Array:
    """Both are (slices, rows, columns, channels)."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and samples.shape[-1] == 1:
        colours = (page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T).astype(np.uint8)
        indices = samples[..., 0].astype(np.uint16)
        are_labels = is_mask and indices_are_labels(indices[0] if len(indices) == 1 else indices, colours)
        return indices[..., None] if are_labels else colours[indices]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return _white_is_zero(samples, page, is_mask)
    if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[-1] >= 4 and samples.dtype.kind == "u":
        return _rgb_from_cmyk(samples)
    if page.photometric == PHOTOMETRIC.CIELAB and samples.shape[-1] >= 3:
        return _rgb_from_lab(samples)
    return samples


def _in_stored_order(plane: Array, page: TiffPage) -> Array:
    """libtiff mirrors by the orientation, and never transposes. Mirroring again undoes that."""
    orientation = valid_orientation(page.tags.valueof(ORIENTATION_TAG))
    return as_displayed(plane, orientation - 4 if is_transposed(orientation) else orientation)


def _white_is_zero(samples: Array, page: TiffPage, is_mask: bool) -> Array:
    # Floats have no fixed range, so that of the data counts, as in ImageJ.
    black = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else np.nanmax(samples)
    # ImageJ and tifffile store masks so, with 0 as the background. Only a black background asks for inverting.
    if is_mask and not (black and surrounding_value(samples[..., 0]) == black):
        return samples
    if samples.dtype.kind in "bi":
        return ~samples
    inverted: Array = black - samples
    if page.extrasamples:  # Alpha.
        inverted[..., 1:] = samples[..., 1:]
    return inverted


def _rgb_from_cmyk(inks: Array) -> Array:
    top = np.iinfo(inks.dtype).max
    paper = top - inks[..., :4]
    rgb = paper[..., :3] * (paper[..., 3:] / np.float32(top))
    return np.asarray(np.rint(rgb, out=rgb), inks.dtype)


def _rgb_from_lab(samples: Array) -> Array:
    top = np.iinfo(samples.dtype).max
    lightness = samples[..., :1] * np.float32(100 / top)
    chroma = samples[..., 1:3].astype(f"i{samples.itemsize}") * np.float32(256 / (top + 1))
    lab = np.concatenate([lightness, chroma], axis=-1, dtype=np.float32)
    rgb = cv2.cvtColor(lab.reshape(-1, *lab.shape[-2:]), cv2.COLOR_Lab2RGB).reshape(lab.shape)
    return np.asarray(np.rint(rgb * top), samples.dtype)
