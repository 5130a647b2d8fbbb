import numpy as np
import pytest
from annotation_samples import truth
from pycocotools.coco import COCO
from samples import AFFINE

import speckseg
from speckseg.core.lesion import LesionMeasures
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.inference.coco import write_coco
from speckseg.inference.manifest import Manifest, PredictedCase
from speckseg.io.files import write_image

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

LABELS = Labels(classes=(LabelClass(name="polyp", values=(1,)), LabelClass(name="ulcer", values=(2,))))
LESIONS = [LesionMeasures("polyp", (x, y, 0), 1, 1, 1, score, "px") for x, y, score in ((39, 23, 0.25), (7, 6, 0.75))]


def write_folder(folder, masks):
    for name, mask in masks.items():
        write_image(mask, folder / name)
    entries = {name: PredictedCase(case=name, source=f"../in/{name}", lesions=LESIONS) for name in masks}
    Manifest(labels=LABELS, masks=entries).write(folder)
    return folder


def test_masks_come_back_from_pycocotools_and_from_speckseg(tmp_path):
    with_hole = truth(2)
    with_hole[15, 25], with_hole[-1, -1] = 0, 1
    masks = {"a.png": truth(0), "b.png": with_hole, "c.png": np.ones((5, 3), np.uint8)}
    folder = write_folder(tmp_path / "pred", {name: speckseg.Image(mask) for name, mask in masks.items()})
    write_coco(folder, file := tmp_path / "out/coco.json")
    coco = COCO(file)
    for number, image in coco.imgs.items():
        lesions = [coco.annToMask(lesion) * lesion["category_id"] for lesion in coco.imgToAnns[number]]
        assert np.array_equal(sum(lesions, np.zeros((image["height"], image["width"]))), masks[image["file_name"]])
    first, second, _ = coco.imgToAnns[2]
    assert (first["bbox"], first["area"], first["score"], second["score"]) == ([4, 3, 7, 7], 49, 0.75, 0.25)
    for scores in (speckseg.evaluate(folder, file), speckseg.evaluate(file, file)):
        assert (scores["cases"], scores["metrics"]["dice"]["mean"]) == (3, 1)


def test_volumes_are_refused(tmp_path):
    write_folder(tmp_path, {"a.nii": speckseg.Image(np.ones((3, 3, 3), np.uint8), AFFINE)})
    with pytest.raises(speckseg.InputError, match="COCO holds 2D images"):
        write_coco(tmp_path, tmp_path / "coco.json")


def test_predict_writes_the_file_and_keeps_it_up_to_date(tmp_path, frame_model, volume_model, pictures):
    first, second = sorted((pictures / "images").iterdir())[:2]
    speckseg.predict(frame_model, first, tmp_path, format="coco")
    speckseg.predict(frame_model, second, tmp_path)
    coco = COCO(tmp_path / "predictions.coco.json")
    assert [image["file_name"] for image in coco.imgs.values()] == [first.name, second.name]
    drawn = np.any([coco.annToMask(lesion) for lesion in coco.imgToAnns[2]], axis=0)
    assert np.array_equal(drawn, speckseg.read_image(tmp_path / second.name).array > 0)
    with pytest.raises(speckseg.InputError, match="this model is of volumes"):
        speckseg.predict(volume_model, first, tmp_path / "other", format="coco")
