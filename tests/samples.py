"""Generated data for the tests."""

import itertools
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image

from speckseg.core.image import Image
from speckseg.io.files import write_image

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored"
TINY = {"encoder": "test_efficientnet", "pretrained": False}
AFFINE = np.array([[1.0, 0, 0, -10], [0, 1, 0, 5], [0, 0, 1.5, 30], [0, 0, 0, 1]])
ORIENTATIONS = list(itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)))


def ball(shape, centre, radius):
    return (
        sum((axis - middle) ** 2 for axis, middle in zip(np.ogrid[tuple(map(slice, shape))], centre, strict=True))
        <= radius**2
    )


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.asarray(array, np.uint8) if array.dtype == bool else array).save(path)
    return path


def picture(seed, shape=(64, 80), radii=(7, 12)):
    """A noisy colour picture with one bright disc, and its mask."""
    random = np.random.default_rng(seed)
    mask = ball(shape, random.uniform(radii[1], np.subtract(shape, radii[1])), random.uniform(*radii))
    return (random.normal(90, 15, (*shape, 3)) + 90 * mask[..., None]).clip(0, 255).astype(np.uint8), mask


def write_frames(folder, count, **options):
    for number in range(count):
        image, mask = picture(number, **options)
        save(folder / "images" / f"secret{number:02d}.png", image)
        save(folder / "masks" / f"secret{number:02d}.png", mask * np.uint8(255))
    return folder


def volume(seed, shape=(28, 24, 16)):
    """A noisy volume with a bright ball (label 1) and a dark one (label 4)."""
    random = np.random.default_rng(seed)
    mask = np.zeros(shape, np.uint8)
    for label in (1, 4):
        mask[ball(shape, random.uniform(4, np.subtract(shape, 4)), random.uniform(3, 4))] = label
    return (random.normal(300, 20, shape) + 150 * (mask == 1) - 150 * (mask == 4)).astype(np.int16), mask


def write_volumes(folder, count, affine=AFFINE, **options):
    for number in range(count):
        for part, array in zip(("images", "masks"), volume(number, **options), strict=True):
            write_image(Image(array, affine), folder / part / f"secret{number:02d}.nii.gz")
    return folder


def write_clip(path, times_ms, codec="libx264", **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25, {"crf": "12"} if codec == "libx264" else {})
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.bit_rate = 80, 64, 2_000_000
        if path.suffix.lower() == ".mp4":
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for number, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(picture(number)[0] * (number != 3), "rgb24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def reoriented(image, order, signs):
    """The same scan, stored in another voxel order."""
    array, affine = image.array.transpose(order), image.affine[:, [*order, 3]]
    for axis in np.flatnonzero(np.array(signs) < 0):
        array = np.flip(array, axis)
        affine[:, 3] += affine[:, axis] * (array.shape[axis] - 1)
        affine[:, axis] *= -1
    return Image(array, affine)


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def two_layers(channels, classes, width):
    """A custom network, small enough to store."""
    from torch import nn

    return nn.Sequential(nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, classes, 1))


def dark(channels, classes):
    """A network that sees background everywhere."""
    from torch import nn

    layer = nn.Conv2d(channels, classes, 1)
    nn.init.constant_(layer.bias, -100)
    return layer
