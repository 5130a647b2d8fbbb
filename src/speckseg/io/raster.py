"""PNG, JPEG and BMP."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from speckseg.errors import InputError
from speckseg.image import Image
from speckseg.io.palette import indices_are_labels

MAX_PIXELS = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 2**29)  # Pillow itself refuses more.


def read(path: Path, *, palette_indices: bool) -> Image:
    try:
        picture = PIL.Image.open(path, formats=["PNG", "JPEG", "BMP", "TIFF"])
    except PIL.Image.DecompressionBombError:
        raise InputError(f"it claims over {MAX_PIXELS:,} pixels. Crop it, or save it as TIFF.") from None
    with picture:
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


def write(image: Image, path: Path) -> None:
    if image.affine is not None:
        raise InputError("A volume cannot be written as a picture. Use .nii.gz, .nrrd or .mha.")
    PIL.Image.fromarray(image.array).save(path, compress_level=1)
