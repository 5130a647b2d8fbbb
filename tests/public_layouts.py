"""Tiny generated data sets, in the layouts in which the public ones are distributed."""

import numpy as np
from samples import ball, picture, save, write_frames

from speckseg.core.image import Image
from speckseg.io.files import write_image

SHAPE = (32, 32, 4)
AFFINE = np.diag([1.0, 1, 2, 1])


def scan(seed, label, other_label=0):
    """A CT-like scan with a bright ball, and a patch of another label in its corner."""
    random = np.random.default_rng(seed)
    mask = ball(SHAPE, (*random.uniform(12, 20, 2), 1.5), 5) * np.uint8(label)
    mask[:, :, 3] = 0
    image = (random.normal(-900, 40, SHAPE) + 1000 * (mask > 0)).astype(np.int16)
    mask[:3, :3] = other_label
    return Image(image, AFFINE), Image(mask, AFFINE)


def write_polyp(root):
    sets = {"TrainDataset": ("image", "mask", 6), "TestDataset/Kvasir": ("images", "masks", 2)}
    for offset, (folder, (images, masks, count)) in enumerate(sets.items()):
        for number in range(count):
            image, mask = picture(100 * offset + number)
            save(root / folder / images / f"{number}.png", image)
            save(root / folder / masks / f"{number}.png", mask * np.uint8(255))
    return root


def write_brats(root, separator="_", channels=("t1", "t1ce", "t2", "flair")):
    for number in range(6):
        (image, mask), name = scan(number, 1, 2), f"Brats18_{number}_1"
        for ending, content in (dict.fromkeys(channels, image) | {"seg": mask}).items():
            write_image(content, root / ("HGG", "LGG")[number % 2] / name / f"{name}{separator}{ending}.nii.gz")
    return root


def write_adam(root):
    for number, name in enumerate(("10001", "10002", "10003", "10004", "10051B", "10051F")):
        image, mask = scan(number, 1, 2)
        for file in ("pre/TOF", "pre/struct", "pre/struct_aligned", "orig/TOF", "orig/struct"):
            write_image(image, root / name / f"{file}.nii.gz")
        write_image(mask, root / name / "aneurysms.nii.gz")
        (root / name / "location.txt").write_text("16, 16, 1, 5.0\n")
    return root


def write_luna16(root):
    lines = ["seriesuid,coordX,coordY,coordZ,diameter_mm"]
    for number in range(10):
        (image, mask), uid = scan(number, 1), f"1.3.6.1.4.{number}.77"
        write_image(image, root / f"subset{number}" / f"{uid}.mhd")
        write_image(mask, root / "seg-lungs-LUNA16" / f"{uid}.mhd")
        right, anterior, superior = np.argwhere(mask.array).mean(axis=0) * AFFINE.diagonal()[:3]
        lines += [f"{uid},{-right:.3f},{-anterior:.3f},{superior:.3f},7.5"] * (number != 9)
    (root / "annotations.csv").write_text("\n".join(lines) + "\n")
    return root


def write_structseg(root):
    for number in range(1, 6):
        for name, content in zip(("data", "label"), scan(number, 5, 4), strict=True):
            write_image(content, root / str(number) / f"{name}.nii.gz")
    return root


def write_word(root):
    for number, part in enumerate(("Tr", "Tr", "Tr", "Val", "Ts", "Ts")):
        for name, content in zip(("images", "labels"), scan(number, 12, 3), strict=True):
            write_image(content, root / f"{name}{part}" / f"word_{number:04d}.nii.gz")
    return root


WRITERS = {
    "polyp": write_polyp,
    "brats": write_brats,
    "idrid": lambda root: write_frames(root, 5),
    "adam": write_adam,
    "luna16": write_luna16,
    "structseg": write_structseg,
    "word": write_word,
}
