"""From a frame's stored bits to its values."""

import numpy as np
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from speckseg.core.arrays import Array
from speckseg.io.dicom.codecs import plugin_for
from speckseg.io.dicom.geometry import Frame

_INT16 = np.iinfo(np.int16)


def stored_values(frame: Frame) -> Array:
    """(rows, columns), or with RGB last."""
    file = frame.file
    if file.BitsAllocated == 1 and not file.file_meta.TransferSyntaxUID.is_compressed:
        count = file.Rows * file.Columns  # Frames follow each other bit by bit, which pydicom cannot index.
        first_byte, skipped = divmod(frame.index * count, 8)
        packed = np.frombuffer(file.PixelData, np.uint8, (skipped + count + 7) // 8, first_byte)
        return np.unpackbits(packed, bitorder="little")[skipped : skipped + count].reshape(file.Rows, file.Columns)
    return np.asarray(pixel_array(file, index=frame.index, decoding_plugin=plugin_for(file)))


def real_values(frame: Frame) -> Array:
    """Rescaled, as to Hounsfield units, with bright as high and palettes as RGB. Display windows are not applied."""
    file = frame.file
    values = stored_values(frame)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(values, file)[..., :3]
        return np.asarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)
    if values.ndim == 3:
        return values
    if file.PhotometricInterpretation == "MONOCHROME1":
        values = ~values if values.dtype.kind == "i" else 2**file.BitsStored - 1 - values
    if file.get("ModalityLUTSequence"):
        return np.asarray(apply_modality_lut(values, file))
    slope = float(frame.value("PixelValueTransformationSequence", "RescaleSlope") or 1)
    intercept = float(frame.value("PixelValueTransformationSequence", "RescaleIntercept") or 0)
    if (slope, intercept) == (1, 0):
        return values
    if slope == 1 and intercept.is_integer() and values.dtype.kind != "f":
        ends = np.array([values.min(), values.max(), 0], float) + intercept
        if _INT16.min <= ends.min() and ends.max() <= _INT16.max:
            return np.asarray(values.astype(np.int16) + np.int16(intercept))
    return np.asarray(values * slope + intercept, np.float32)
