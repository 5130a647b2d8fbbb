"""Pictures and video are read as viewers show them, at their full depth."""

import av
import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

from speckseg import Image, InputError, read_image, read_video
from speckseg.io.files import image_files, is_lossy, write_image

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (3, 5, 3), np.uint8).repeat(16, 0).repeat(16, 1)
GREY = RGB[..., 0]
DEEP = RANDOM.integers(0, 4096, (40, 50, 4), np.uint16)
LESION = np.pad(np.ones((30, 40), bool), 2)


def differs_by(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


def orientation_tag(value):
    return [(274, "H", 1, value, True)]


def as_pillow_shows(pixels, orientation):
    picture = PIL.Image.fromarray(pixels)
    picture.getexif()[274] = orientation
    return np.asarray(PIL.ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(("stored", "kept"), [(2, 1), (3, 3), (4, 3)])
@pytest.mark.parametrize("ending", [".png", ".jp2"])
def test_deep_channels_keep_their_values_and_lose_alpha(tmp_path, ending, stored, kept):
    pixels = np.ascontiguousarray(DEEP[..., :stored])
    encoded = imagecodecs.png_encode(pixels) if ending == ".png" else imagecodecs.jpeg2k_encode(pixels, 0)
    (tmp_path / f"a{ending}").write_bytes(encoded)
    assert np.array_equal(read_image(tmp_path / f"a{ending}").array, DEEP[..., :kept])


def test_a_deep_png_is_turned_by_its_exif_data(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    data = np.frombuffer(exif.tobytes()[len("Exif\0\0") :], np.uint8)
    _, encoded = cv2.imencodeWithMetadata(".png", DEEP[..., 2::-1].copy(), [cv2.IMAGE_METADATA_EXIF], [data])
    (tmp_path / "a.png").write_bytes(encoded)
    assert np.array_equal(read_image(tmp_path / "a.png").array, np.rot90(DEEP[..., :3], -1))


@pytest.mark.parametrize(("stored", "expected"), [((1, 1, 1), (1, 1, 1)), ((65535, 0, 0), (255, 0, 0))])
def test_a_deep_colour_mask_keeps_its_labels(tmp_path, stored, expected):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(LESION[..., None] * np.array(stored, np.uint16)))
    assert np.array_equal(read_image(tmp_path / "a.png", palette_indices=True).array, LESION[..., None] * expected)


@pytest.mark.parametrize(
    ("name", "options", "lossy"),
    [
        ("a.webp", {"lossless": True}, False),
        ("a.WEBP", {"quality": 95, "xmp": b"<x/>"}, True),
        ("a.jfif", {"quality": 95}, True),
        ("a.jp2", {}, False),
        ("a.j2k", {"irreversible": True}, True),
        ("a.gif", {}, False),
        ("a.png", {}, False),
        ("a.png", {"format": "JPEG", "quality": 95}, True),
        ("a.tif", {"compression": "jpeg"}, True),
        ("a.tif", {}, False),
    ],
)
def test_each_format_is_found_and_read_and_knows_its_loss(tmp_path, name, options, lossy):
    PIL.Image.fromarray(RGB).save(tmp_path / name, **options)
    assert image_files(tmp_path) == [tmp_path / name]
    assert differs_by(read_image(tmp_path / name).array, RGB) <= (5 if lossy else 0)
    assert is_lossy(tmp_path / name) == lossy


@pytest.mark.parametrize("ending", [".gif", ".webp", ".png"])
def test_an_animation_is_refused(tmp_path, ending):
    first, *others = (PIL.Image.fromarray(plane) for plane in np.moveaxis(RGB, -1, 0))
    first.save(tmp_path / f"a{ending}", save_all=True, append_images=others)
    with pytest.raises(InputError, match="it holds 3 frames"):
        read_image(tmp_path / f"a{ending}")


def test_a_cameras_preview_is_no_animation(tmp_path):
    picture = PIL.Image.fromarray(RGB)
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[picture.resize((8, 8))])
    assert read_image(tmp_path / "a.jpg").array.shape == RGB.shape


@pytest.mark.parametrize("ending", [".jpg", ".jfif", ".webp", ".jp2", ".gif"])
def test_masks_are_not_written_where_values_could_change(tmp_path, ending):
    with pytest.raises(InputError, match=r"Write a \.png"):
        write_image(Image(GREY), tmp_path / f"a{ending}")


@pytest.mark.parametrize(("shown", "black"), [(GREY, 255), (DEEP[..., 0], 65535)])
def test_white_is_zero(tmp_path, shown, black):
    tifffile.imwrite(tmp_path / "a.tif", black - shown, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif").array, shown)


@pytest.mark.parametrize("stored", [LESION, ~LESION, LESION * np.uint8(255), ~LESION * np.uint8(255)])
def test_a_mask_with_white_as_zero_has_its_background_at_zero(tmp_path, stored):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif", palette_indices=True).array > 0, LESION)


def test_cmyk_agrees_with_pillow(tmp_path):
    inks = (DEEP >> 4).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated")
    with PIL.Image.open(tmp_path / "a.tif") as picture:
        assert np.array_equal(read_image(tmp_path / "a.tif").array, picture.convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "compression", "error"),
    [("YCbCr", None, 1), ("YCbCr", "tiff_lzw", 1), ("YCbCr", "jpeg", 2), ("CMYK", "jpeg", 2), ("LAB", None, 9)],
)
def test_other_colour_spaces_become_rgb(tmp_path, mode, compression, error):
    PIL.Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif", compression=compression)
    assert differs_by(read_image(tmp_path / "a.tif").array, RGB) < error


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiffs_orientation_is_applied(tmp_path, orientation):
    tags, path = orientation_tag(orientation), tmp_path / "a.tif"
    expected = as_pillow_shows(RGB, orientation)
    tifffile.imwrite(path, np.moveaxis(RGB, -1, 0), photometric="rgb", planarconfig="separate", extratags=tags)
    assert np.array_equal(read_image(path).array, expected)
    tifffile.imwrite(path, np.stack([GREY] * 2), photometric="minisblack", extratags=tags)
    assert np.array_equal(read_image(path).upright()[0, 1], expected[..., 0])
    luma_chroma = np.asarray(PIL.Image.fromarray(RGB).convert("YCbCr"))
    tifffile.imwrite(path, np.stack([luma_chroma] * 2), photometric="ycbcr", subsampling=(1, 1), extratags=tags)
    assert differs_by(read_image(path).array[:, :, 1].swapaxes(0, 1), expected) < 1


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirror", [None, "hflip", "vflip"])
def test_video_is_turned_and_mirrored(tmp_path, degrees, mirror):
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", 25, width=RGB.shape[1], height=RGB.shape[0], pix_fmt="rgb24")
        stream.set_display_rotation(degrees, **({mirror: True} if mirror else {}))
        for _ in range(2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(RGB, "rgb24")))
        container.mux(stream.encode())
    expected = np.rot90(RGB, degrees // 90)
    expected = np.flip(expected, {None: (), "hflip": 1, "vflip": 0}[mirror])
    assert [np.array_equal(frame.pixels, expected) for frame in read_video(tmp_path / "a.mov")] == [True, True]
