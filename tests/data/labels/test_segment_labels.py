import numpy as np
import pytest
from dicom_samples import save, seg
from mask_samples import LESION, ORGAN, OTHER, mean_score, read_classes, slicer, write_masks, write_volume

import speckseg
from speckseg import InputError
from speckseg.data.labels.meaning import IGNORED


@pytest.mark.parametrize("truth_name", ["truth.nii", "truth.seg.nrrd"])
def test_an_organ_is_never_read_as_its_tumour(tmp_path, truth_name):
    truth = tmp_path / truth_name
    if truth.suffix == ".nrrd":
        slicer(truth, {"liver": ORGAN, "tumour": LESION})
    else:
        write_volume(truth, 1 * ORGAN + LESION)

    def recall(predictions):
        label = "tumour" if truth.suffix == ".nrrd" else "tumour=2"
        return mean_score(speckseg.evaluate(predictions, truth, label=label), "lesion_recall")

    assert recall(write_volume(tmp_path / "liver.nii", ORGAN)) == 0
    assert recall(write_volume(tmp_path / "tumour.nii", LESION)) == 1
    assert recall(write_volume(tmp_path / "both.nii", 1 * ORGAN + LESION)) == 1
    assert recall(slicer(tmp_path / "tumour.seg.nrrd", {"Segment_1": LESION})) == 1
    for unclear in (write_volume(tmp_path / "white.nii", 255 * ORGAN), slicer(tmp_path / "a.seg.nrrd", {"a": ORGAN})):
        with pytest.raises(InputError, match="more like the truth's"):
            recall(unclear)


def test_a_predicted_segment_of_another_known_name_finds_nothing(tmp_path):
    truth = slicer(tmp_path / "truth.seg.nrrd", {"liver": ORGAN, "tumour": LESION})
    predictions = slicer(tmp_path / "liver.seg.nrrd", {"Liver": ORGAN})
    assert mean_score(speckseg.evaluate(predictions, truth, label="tumour"), "lesion_recall") == 0


def test_a_segment_of_another_name_never_makes_a_case_healthy(tmp_path):
    masks = [{"tumour": LESION, "cyst": OTHER}, {"cyst": OTHER}, {"GTV": LESION}]
    truth = write_masks(tmp_path / "truth", masks, slicer, ".seg.nrrd")
    predictions = write_masks(tmp_path / "predictions", [LESION, LESION & False, LESION & False], write_volume, ".nii")
    with pytest.raises(InputError, match=r"^\S+case2.*no segment 'tumour', but one named 'GTV'"):
        speckseg.evaluate(predictions, truth, label="tumour")
    assert mean_score(speckseg.evaluate(predictions, truth, label="tumour,GTV"), "lesion_recall") == 0.5
    summary = speckseg.evaluate(predictions, truth, label=["tumour", "background=GTV"])
    assert (mean_score(summary, "lesion_recall"), summary["healthy"]["cases"]) == (1, 2)
    assert "2 of 3 true masks have no segment 'tumour'" in summary["notes"][0]


SEGMENT_WRITERS = {
    "seg": lambda path, masks: save(seg(masks), path.with_suffix(".dcm")),
    "slicer": lambda path, masks: slicer(path.with_suffix(".seg.nrrd"), masks),
}


@pytest.mark.parametrize("write", SEGMENT_WRITERS.values(), ids=SEGMENT_WRITERS)
def test_classes_go_by_name_whatever_the_numbers(tmp_path, write):
    paths = [
        write(tmp_path / "a", {"Liver": ORGAN, "Tumour": LESION, "Cyst": OTHER}),
        write(tmp_path / "b", {"TUMOUR": LESION, "cyst": OTHER, "liver": ORGAN}),
    ]
    assert all(np.array_equal(classes, LESION) for classes in read_classes(paths, "tumour")[1])
    labels, maps = read_classes(paths, ["tumour", "liver"], "cyst")
    assert all(np.array_equal(classes, 2 * ORGAN - LESION + IGNORED * OTHER) for classes in maps)
    assert "the smaller wins" in labels.describe()
    assert np.array_equal(read_classes(paths, "any=tumour,cyst")[1][1], LESION | OTHER)
    for label, cause in [
        (None, "'Liver' and 'Tumour' overlap"),
        (1, "Choose by name"),
        ("tumor", "Did you mean 'Tumour'"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_classes(paths, label)


def test_another_spelling_is_never_a_healthy_case(tmp_path):
    paths = [save(seg({name: LESION}), tmp_path / f"{name}.dcm") for name in ("GTV", "GTV_1")]
    for label, cause in [(None, "name their segments differently"), ("GTV", "but one named 'GTV_1'")]:
        with pytest.raises(InputError, match=cause):
            read_classes(paths, label)
    assert all(
        np.array_equal(classes, LESION) for label in ("t=GTV,GTV_1", 1) for classes in read_classes(paths, label)[1]
    )
