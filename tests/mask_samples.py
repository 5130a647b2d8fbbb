"""Masks in several encodings, and what speckseg makes of them."""

import numpy as np
import PIL.Image
import SimpleITK
from dicom_samples import AFFINE
from samples import ball, save

from speckseg import Image, InputError
from speckseg.data.labels.alignment import classes_on, read_any_mask
from speckseg.data.labels.survey import decide_labels, survey_masks
from speckseg.data.masks.values import read_mask
from speckseg.io.files import write_image

SHAPE = (21, 19, 12)
ORGAN, LESION, OTHER = ball(SHAPE, (10, 9, 6), 5), ball(SHAPE, (11, 8, 5), 2), ball(SHAPE, (2, 2, 2), 1.5)


def slicer(path, masks, affine=AFFINE):
    write_image(Image(np.stack(list(masks.values()), -1).astype(np.uint8), affine), path)
    file = SimpleITK.ReadImage(path)
    for index, name in enumerate(masks):
        for key, value in {"ID": f"Segment_{index}", "Name": name, "Layer": index, "LabelValue": 1}.items():
            file.SetMetaData(f"Segment{index}_{key}", str(value))
    SimpleITK.WriteImage(file, path)
    return path


def meaning(paths, label=None, ignore=None):
    problems = []
    survey = survey_masks(paths, problems)
    if problems:
        raise InputError(problems[0])
    labels = decide_labels(survey, label, ignore, {})
    return labels, [labels.class_map(read_mask(path))[0] for path in paths]


def palette(path, indices, colours):
    picture = PIL.Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(colours)
    picture.save(path)


FLAT_SHAPE = (64, 80)
DISCS = [ball(FLAT_SHAPE, (16 + number, 18 + number), 8) for number in range(6)]
SECOND = ball(FLAT_SHAPE, (50, 62), 6)
EMPTY = np.zeros(FLAT_SHAPE, bool)


def save_plain(path, mask):
    save(path, mask * np.uint8(255))


def write_masks(folder, masks, encode=save_plain, ending=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, mask in enumerate(masks):
        encode(folder / f"case{number}{ending}", mask)
    return folder


def write_values(folder, arrays):
    return write_masks(folder, [np.asarray(array, np.uint8) for array in arrays], save)


def mean_score(summary, metric="dice"):
    return summary["metrics"][metric]["mean"]


def write_volume(path, array):
    write_image(Image(array.astype(np.uint8), AFFINE), path)
    return path


BLANK = Image(np.zeros(SHAPE), AFFINE)


def read_classes(paths, label=None, ignore=None, image=BLANK):
    labels = decide_labels(survey_masks(paths, []), label, ignore, {})
    return labels, [image.like(classes_on(image.grid, "image", read_any_mask(path), labels)).array for path in paths]


FIRST_DISC, OTHER_DISC = ball((64, 64), (20, 22), 11), ball((64, 64), (48, 45), 9)
WHITE_DISC = FIRST_DISC * np.uint8(255)
