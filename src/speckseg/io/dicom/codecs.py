"""imagecodecs as a pydicom plugin. It is several times as fast as pydicom's decoders, and knows lossless JPEG."""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

_NAME = "speckseg"
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_DECODERS: dict[str, Any] = {
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode),
    uid.RLELossless: None,
}
for _unsupported in (uid.JPEG2000MCLossless, uid.JPEG2000MC):
    del _DECODERS[_unsupported]
DECODER_DEPENDENCIES = dict.fromkeys(_DECODERS, ("imagecodecs",))


def plugin_for(file: Dataset) -> str:
    """Other colour is left to pydicom's plugins, which know each syntax's colour spaces."""
    syntax = file.file_meta.TransferSyntaxUID
    is_deep_jpeg_2000 = syntax in uid.JPEG2000TransferSyntaxes and file.BitsAllocated > 8
    is_ours = file.SamplesPerPixel == 1 or syntax in _LOSSLESS_JPEG or is_deep_jpeg_2000
    return _NAME if syntax in _DECODERS and is_ours else ""


def is_available(syntax: str) -> bool:
    return syntax in _DECODERS


def decode(frame: bytes, runner: DecodeRunner) -> bytes:
    width_bytes = runner.bits_allocated // 8
    if runner.transfer_syntax == uid.RLELossless:
        return bytes(imagecodecs.dicomrle_decode(frame, f"<u{width_bytes}"))
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    if runner.samples_per_pixel > 1 and runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        pixels = imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")  # That is: as stored.
    else:
        pixels = _DECODERS[runner.transfer_syntax](frame)
    return bytes(np.asarray(pixels, f"<{pixels.dtype.kind}{width_bytes}").data)


for _syntax in _DECODERS:
    get_decoder(_syntax).add_plugin(_NAME, (__name__, "decode"))
