"""PNG, JPEG and BMP."""

import threading
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from speckseg.errors import InputError
from speckseg.image import Image
from speckseg.io.limits import check_size
from speckseg.io.orientation import ORIENTATION_TAG, UPRIGHT, valid_orientation
from speckseg.io.palette import indices_are_labels
from speckseg.io.picture_headers import png_has_exif

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_OPENING = threading.Lock()


def read(path: Path, *, palette_indices: bool) -> Image:
    with _opened(path) as picture:
        check_size((*picture.size, len(picture.getbands())))
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "P":
            indices = np.asarray(picture)
            colours = np.array(picture.getpalette("RGB"), dtype=np.uint8).reshape(-1, 3)
            if palette_indices and indices_are_labels(indices, colours):
                return Image(indices)
            return Image(colours[indices])
        if picture.mode in ("CMYK", "YCbCr"):
            return Image(np.asarray(picture.convert("RGB")))
        return Image(np.asarray(picture.convert("L") if picture.mode == "1" else picture))


def stored_orientation(path: Path) -> int:
    with _opened(path) as picture:
        # Pillow decodes a whole PNG to look for EXIF data behind the pixels.
        if picture.format == "PNG" and not png_has_exif(path):
            return UPRIGHT
        return valid_orientation(picture.getexif().get(ORIENTATION_TAG))


def _opened(path: Path) -> PIL.Image.Image:
    """Pillow's limit is lower than ours, and belongs to the whole process. It is lifted for the header alone."""
    with _OPENING:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            return PIL.Image.open(path, formats=_FORMATS)
        except PIL.UnidentifiedImageError:
            raise ValueError("it is no PNG, JPEG or BMP") from None
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit


def write(image: Image, path: Path) -> None:
    if image.affine is not None:
        raise InputError("A volume cannot be written as a picture. Use .nii.gz, .nrrd or .mha.")
    PIL.Image.fromarray(image.array).save(path, compress_level=1)
