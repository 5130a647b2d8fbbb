import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from file_samples import DEEP, GREY, LESION, RGB, differs_by

from speckseg import Image, InputError, read_image
from speckseg.io.files import image_files, is_lossy, write_image


def test_exif_rotation_is_applied(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.zeros((4, 8), np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").array.shape == (8, 4)


def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    PIL.Image.new("L", (40, 30)).save(tmp_path / "a.jpg")
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert read_image(tmp_path / "a.jpg").array.shape == (30, 40)
    assert PIL.Image.MAX_IMAGE_PIXELS == 100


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
