"""Masks in several encodings, and what speckseg makes of them."""

import numpy as np
import PIL.Image
import SimpleITK
from dicom_samples import AFFINE
from samples import ball

from speckseg import Image, InputError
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
