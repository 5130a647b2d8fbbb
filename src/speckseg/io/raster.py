"""PNG, JPEG and BMP."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from speckseg.errors import InputError
from speckseg.image import Image
from speckseg.io.limits import check_size
from speckseg.io.palette import indices_are_labels

# PIL.Image.open would warn from 89 megapixels on, and refuse twice that. The limit here is the usual one.
_BY_SIGNATURE: dict[bytes, Callable[[Path], PIL.Image.Image]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    **dict.fromkeys((b"II", b"MM"), TiffImagePlugin.TiffImageFile),
}


def read(path: Path, *, palette_indices: bool) -> Image:
    with path.open("rb") as file:
        signature = file.read(2)
    if signature not in _BY_SIGNATURE:
        raise ValueError("it is no PNG, JPEG or BMP")
    with _BY_SIGNATURE[signature](path) as picture:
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


def write(image: Image, path: Path) -> None:
    if image.affine is not None:
        raise InputError("A volume cannot be written as a picture. Use .nii.gz, .nrrd or .mha.")
    PIL.Image.fromarray(image.array).save(path, compress_level=1)
