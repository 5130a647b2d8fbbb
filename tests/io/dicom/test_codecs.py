import imagecodecs
import numpy as np
import pytest
from dicom_samples import encapsulated, instance, save, with_pixels
from pydicom import uid

from speckseg import read_image


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.JPEGLosslessSV1])
@pytest.mark.parametrize("kind", ["signed", "unsigned", "byte", "colour"])
def test_lossless_encodings(tmp_path, syntax, kind):
    random = np.random.default_rng(0)
    low, high, dtype = {"signed": (-2048, 2048, np.int16), "unsigned": (0, 4096, np.uint16)}.get(
        kind, (0, 256, np.uint8)
    )
    frame = np.repeat(random.integers(low, high, (40, 12, 3)[: 2 + (kind == "colour")]), 4, 1).astype(dtype)
    photometric, bits = "RGB" if kind == "colour" else "MONOCHROME2", 8 if dtype == np.uint8 else 12
    dataset = with_pixels(instance(uid.SecondaryCaptureImageStorage), frame, photometric, bits)
    if syntax == uid.JPEG2000Lossless:
        encapsulated(
            dataset, syntax, imagecodecs.jpeg2k_encode(frame, 0, codecformat="J2K", bitspersample=bits, mct=False)
        )
    elif syntax == uid.JPEGLosslessSV1:
        unsigned = frame.view(f"u{frame.itemsize}") & (2**bits - 1)
        spaces = {"colorspace": "RGB", "outcolorspace": "RGB"} if kind == "colour" else {}
        encapsulated(
            dataset,
            syntax,
            imagecodecs.jpeg8_encode(unsigned, lossless=True, predictor=1, bitspersample=bits, **spaces),
        )
    else:
        dataset.compress(syntax)
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.DCM")).array, frame)


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("photometric", ["RGB", "YBR_RCT"])
def test_colour_jpeg_2000(tmp_path, bits, photometric):
    frame = np.random.default_rng(0).integers(0, 2**bits, (33, 40, 3)).astype(np.uint8 if bits == 8 else np.uint16)
    dataset = with_pixels(instance(uid.SecondaryCaptureImageStorage), frame, "RGB", bits)
    dataset.PhotometricInterpretation = photometric
    encoded = imagecodecs.jpeg2k_encode(frame, 0, codecformat="J2K", bitspersample=bits, mct=photometric != "RGB")
    encapsulated(dataset, uid.JPEG2000Lossless, encoded)
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.dcm")).array, frame)
