"""PNG, JPEG, JPEG 2000, WebP, GIF and BMP."""

import io
import threading
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.io.limits import check_size
from speckseg.io.orientation import ORIENTATION_TAG, UPRIGHT, as_displayed, valid_orientation
from speckseg.io.palette import indices_are_labels
from speckseg.io.raster_headers import jpeg_2000_is_lossy, png_has_16_bit_channels, png_has_exif, webp_is_lossy

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "TIFF")
_JPEG_FORMATS = ("JPEG", "MPO")  # A camera's MPO is a JPEG, whose further frames are previews.
_OPENING = threading.Lock()


def read(path: Path, *, palette_indices: bool) -> Image:
    with _opened(path) as file:
        check_size((*file.size, len(file.getbands())))
        if file.format not in _JPEG_FORMATS and getattr(file, "is_animated", False):
            raise InputError(
                f"it holds {getattr(file, 'n_frames', 'several')} frames. "
                "Save them as separate images, as a video such as .mp4, or as a TIFF stack."
            )
        # Pillow would cut these to 8 bits, or stretch 12 bits to 16.
        if file.format == "PNG" and png_has_16_bit_channels(path):
            stored = imagecodecs.png_decode(path.read_bytes())
        elif file.format == "JPEG2000" and file.mode not in ("P", "PA", "CMYK"):
            stored = imagecodecs.jpeg2k_decode(path.read_bytes())
        else:
            return Image(_pillow_pixels(file, palette_indices))
        pixels = as_displayed(stored, _orientation(file, path))
    if pixels.itemsize == 1 or pixels.ndim == 2:
        return Image(pixels)
    return Image(_deep_mask(pixels) if palette_indices else _colour_channels(pixels))


def stored_orientation(path: Path) -> int:
    with _opened(path) as file:
        return _orientation(file, path)


def is_lossy(path: Path) -> bool:
    """By its content, since downloads often carry another format's extension."""
    with _opened(path) as file:
        if file.format == "WEBP":
            return webp_is_lossy(path)
        if file.format == "JPEG2000":
            return jpeg_2000_is_lossy(path)
        return file.format in _JPEG_FORMATS


def write(image: Image, path: Path) -> None:
    if image.affine is not None:
        raise InputError("A volume cannot be written as a 2D image. Use .nii.gz, .nrrd or .mha.")
    encoded = io.BytesIO()  # Given a file, Pillow overlooks a write that a full disk cuts short.
    PIL.Image.fromarray(image.array).save(encoded, path.suffix[1:].upper(), compress_level=1)
    path.write_bytes(encoded.getbuffer())


def _pillow_pixels(file: PIL.Image.Image, palette_indices: bool) -> Array:
    PIL.ImageOps.exif_transpose(file, in_place=True)
    if file.mode == "P":
        indices = np.asarray(file)
        colours = np.array(file.getpalette("RGB"), dtype=np.uint8).reshape(-1, 3)
        return indices if palette_indices and indices_are_labels(indices, colours) else colours[indices]
    if file.mode in ("CMYK", "YCbCr", "PA"):
        return np.asarray(file.convert("RGB"))
    return np.asarray(file.convert("L") if file.mode == "1" else file)


def _colour_channels(pixels: Array) -> Array:
    """Later steps drop alpha at 8 bits alone, since a deeper fourth channel may be a measurement."""
    return pixels[..., :-1] if pixels.shape[-1] in (2, 4) else pixels


def _deep_mask(pixels: Array) -> Array:
    """Grey labels keep their values. Colours name classes, which they do at 8 bits."""
    colours = _colour_channels(pixels)
    if (colours == colours[..., :1]).all():
        return pixels
    shifts = np.where(pixels.max(axis=(0, 1)) > 255, 8, 0).astype(pixels.dtype)
    return np.asarray(pixels >> shifts, np.uint8)


def _orientation(file: PIL.Image.Image, path: Path) -> int:
    # Pillow decodes a whole PNG to look for EXIF data behind the pixels.
    if file.format == "PNG" and not png_has_exif(path):
        return UPRIGHT
    return valid_orientation(file.getexif().get(ORIENTATION_TAG))


def _opened(path: Path) -> PIL.Image.Image:
    """Pillow's limit is lower than ours, and belongs to the whole process. It is lifted for the header alone."""
    with _OPENING:
        limit = PIL.Image.MAX_IMAGE_PIXELS
        PIL.Image.MAX_IMAGE_PIXELS = None
        try:
            return PIL.Image.open(path, formats=_FORMATS)
        except PIL.UnidentifiedImageError:
            raise ValueError("it is no PNG, JPEG, JPEG 2000, WebP, GIF or BMP") from None
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit
