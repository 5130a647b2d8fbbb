"""A DICOM film, such as an ultrasound cine, frame by frame."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, parse_basic_offsets

from speckseg.core.arrays import Array
from speckseg.io.dicom.geometry import Frame
from speckseg.io.dicom.pixels import real_values
from speckseg.io.limits import check_size

_USUAL_FRAME_MS = 40


def embedded_video(file: Dataset) -> BytesIO | None:
    """The MPEG stream that stands in the place of the pixels, if one does."""
    if file.file_meta.TransferSyntaxUID not in uid.MPEGTransferSyntaxes:
        return None
    pixels = BytesIO(file.PixelData)
    parse_basic_offsets(pixels)
    return BytesIO(b"".join(generate_fragments(pixels)))


def cine_frames(file: Dataset) -> Iterator[tuple[float, Array]]:
    """Each frame's time in seconds, and its 8-bit RGB pixels."""
    check_size((file.Columns, file.Rows, 3))
    steps_ms = np.ravel(file.get("FrameTimeVector") or ()).astype(float)
    rate = file.get("CineRate") or file.get("RecommendedDisplayFrameRate")
    usual_ms = float(file.get("FrameTime") or 0) or (1000 / float(rate) if rate else _USUAL_FRAME_MS)
    time_ms = 0.0
    for index in range(int(file.NumberOfFrames)):
        if index:
            time_ms += steps_ms[index] if index < len(steps_ms) and steps_ms[index] > 0 else usual_ms
        pixels = real_values(Frame(file, index))
        if pixels.dtype != np.uint8:
            pixels = np.clip(pixels / 2 ** (file.BitsStored - 8), 0, 255).astype(np.uint8)
        yield float(time_ms) / 1000, pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
