"""What masks mean, through the calls that users make. Truth and predictions get the same checks."""

import json

import cv2
import matplotlib.image
import numpy as np
import PIL.Image
import pytest
from dicom_samples import AFFINE
from hypothesis import given
from hypothesis import strategies as st
from mask_samples import LESION, ORGAN, OTHER, meaning, palette, slicer
from samples import ball, picture, save

import speckseg
from speckseg import Image, InputError
from speckseg.evaluation.folder import read_evaluation
from speckseg.io.files import write_image
from speckseg.io.palette import indices_are_labels

SHAPE = (64, 80)
DISCS = [ball(SHAPE, (16 + number, 18 + number), 8) for number in range(6)]
SECOND = ball(SHAPE, (50, 62), 6)
EMPTY = np.zeros(SHAPE, bool)


def plain(path, mask):
    save(path, mask * np.uint8(255))


def coloured(lesion, background):
    return lambda path, mask: save(path, np.where(mask[..., None], lesion, background).astype(np.uint8))


def soft(top):
    return lambda path, mask: save(path, cv2.GaussianBlur(mask * np.uint8(top), (0, 0), 1))


def write(folder, masks, encode=plain, ending=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, mask in enumerate(masks):
        encode(folder / f"case{number}{ending}", mask)
    return folder


def write_values(folder, arrays):
    return write(folder, [np.asarray(array, np.uint8) for array in arrays], save)


def mean(summary, metric="dice"):
    return summary["metrics"][metric]["mean"]


ENCODINGS = {
    "background of 1": (".png", lambda path, mask: save(path, 1 + mask.astype(np.uint8))),
    "colour map": (".png", lambda path, mask: matplotlib.image.imsave(path, mask.astype(np.uint8))),
    "colour map as JPEG": (".jpg", lambda path, mask: matplotlib.image.imsave(path, mask.astype(np.uint8))),
    "red on white": (".png", coloured((255, 0, 0), (255, 255, 255))),
    "dark red JPEG": (".jpg", coloured((128, 0, 0), (0, 0, 0))),
    "black on transparent": (".png", coloured((0, 0, 0, 255), (255, 255, 255, 0))),
    "inverting palette": (
        ".png",
        lambda path, mask: palette(path, 255 * mask, np.arange(256)[::-1].repeat(3).tolist()),
    ),
    "white first palette": (".png", lambda path, mask: palette(path, mask, [255, 255, 255, 0, 0, 0])),
    "254 or 255": (".png", lambda path, mask: save(path, mask * np.uint8(254 + mask[8].any()))),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_encoding_reads_alike_as_truth_and_as_prediction(tmp_path, name):
    ending, encode = ENCODINGS[name]
    encoded = write(tmp_path / "encoded", [*DISCS, EMPTY], encode, ending)
    exact = write(tmp_path / "exact", [*DISCS, EMPTY])
    for summary in (speckseg.evaluate(exact, encoded), speckseg.evaluate(encoded, exact)):
        assert mean(summary) >= (0.95 if ending == ".jpg" else 1)
        assert (summary["healthy"]["cases"], summary["healthy"]["with_false_alarms"]) == (1, 0)
    for folder, masks in {"elsewhere": [*[SECOND] * 6, EMPTY], "nothing": [EMPTY] * 7}.items():
        summary = speckseg.evaluate(write(tmp_path / folder, masks, encode, ending), encoded)
        assert (mean(summary), summary["lesions"]["false_alarms"]) == (0, sum(mask.any() for mask in masks))


def test_soft_masks_are_cut_at_half_their_own_brightness(tmp_path):
    write(tmp_path / "truth", DISCS, lambda path, mask: soft((255, 128, 76)[int(path.stem[-1]) % 3])(path, mask))
    summary = speckseg.evaluate(write(tmp_path / "exact", DISCS), tmp_path / "truth")
    assert (summary["lesions"]["found"], mean(summary)) == (6, pytest.approx(1, abs=0.02))


@given(st.integers(0, 999), st.booleans())
def test_a_palette_gives_the_lesion_in_either_order(seed, background_first):
    random = np.random.default_rng(seed)
    lesion = ball(SHAPE, random.uniform(0, 60, 2), random.uniform(1, 15))
    colours = np.array([(0, 0, 0), random.integers(1, 256, 3)])[:: 1 if background_first else -1]
    indices = (lesion == background_first).astype(np.uint8)
    read = indices > 0 if indices_are_labels(indices, colours) else colours[indices].any(axis=-1)
    assert np.array_equal(read, lesion)


def test_inverted_masks_are_refused_on_either_side_and_one_among_many(tmp_path):
    exact, inverted = write(tmp_path / "exact", DISCS), write(tmp_path / "inverted", [~disc for disc in DISCS])
    for predictions, truth in ((exact, inverted), (inverted, exact)):
        with pytest.raises(InputError, match="black on white"):
            speckseg.evaluate(predictions, truth)
    with pytest.raises(InputError, match=r"case5\.png: it is lit in every corner"):
        speckseg.evaluate(exact, write(tmp_path / "one", [*DISCS[:5], ~DISCS[5]]))


def test_tiles_that_a_lesion_fills_and_flooded_predictions_are_ordinary(tmp_path):
    tiles = write(tmp_path / "tiles", [*DISCS[:3], ball(SHAPE, (0, 0), 60), ~DISCS[0], ~EMPTY])
    assert mean(speckseg.evaluate(tiles, tiles)) == 1
    flooded = speckseg.evaluate(write_values(tmp_path / "flood", [~EMPTY] * 6), write(tmp_path / "truth", DISCS))
    assert mean(flooded) == pytest.approx(2 * DISCS[0].sum() / (DISCS[0].sum() + EMPTY.size))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (cv2.GaussianBlur((60 + 185 * DISCS[0]).astype(np.uint8), (0, 0), 1), "background of 60"),
        (np.dstack([DISCS[0], SECOND, EMPTY]), "different classes"),
        (1 + (np.indices(SHAPE)[1] > 40), "background is not known"),
    ],
    ids=["soft on grey", "one-hot", "no background"],
)
def test_masks_without_one_reading_are_refused(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        meaning([save(tmp_path / "a.png", array.astype(np.uint8))])


def test_predictions_on_two_scales_are_refused(tmp_path):
    predictions = write_values(tmp_path / "predictions", DISCS)
    soft(255)(predictions / "case0.png", DISCS[0])
    with pytest.raises(InputError, match="on one scale"):
        speckseg.evaluate(predictions, write(tmp_path / "truth", DISCS))


def test_labels_that_jpeg_has_drowned_are_refused(tmp_path):
    truth = write(tmp_path / "truth", DISCS, save, ".jpg")
    with pytest.raises(InputError, match=r"case0\.jpg: .* lost in the noise"):
        speckseg.evaluate(write(tmp_path / "exact", DISCS), truth)


@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
def test_photographs_are_neither_truth_nor_predictions(tmp_path, channels):
    photos = write(tmp_path / "set/images", [picture(seed)[0][..., channels] for seed in range(6)], save)
    masks = write(tmp_path / "set/masks", DISCS)
    for predictions, truth in ((masks, photos), (photos, tmp_path / "set")):
        with pytest.raises(InputError, match=r"case0\.png: it looks like an image"):
            speckseg.evaluate(predictions, truth)


@pytest.mark.parametrize(("usual", "strays"), [(1, (2, 3)), (255, (1, 128)), (1, (7, 255))])
def test_stray_values_make_no_class_and_are_named(tmp_path, usual, strays):
    masks = [disc * np.uint8(usual) for disc in DISCS]
    masks[2][50, 50], masks[2][18, 20] = strays
    truth = write_values(tmp_path / "set/masks", masks)
    write(tmp_path / "set/images", [picture(seed)[0] for seed in range(6)], save)
    for predictions in (truth, write(tmp_path / "exact", DISCS)):
        summary = speckseg.evaluate(predictions, truth)
        assert (list(summary["by_class"]), mean(summary)) == (["lesion"], 1)
        assert "case2.png), 2 voxels with the rare values" in summary["notes"][0]
    assert "case2.png" in speckseg.inspect(tmp_path / "set")["notes"][0]


def test_a_rare_class_stays_and_a_tiny_one_is_asked_about(tmp_path):
    rare = write_values(tmp_path / "rare", [DISCS[0] + 2 * SECOND, *DISCS[1:]])
    summary = speckseg.evaluate(rare, rare, tmp_path / "out")
    assert list(summary["by_class"]) == ["1", "2"]
    assert "a class that few masks hold: 2" in (tmp_path / "out/report.html").read_text()
    assert json.loads((tmp_path / "out/summary.json").read_text())["notes"] == summary["notes"]
    speck = ball(SHAPE, (50, 50), 1.5)
    for name, first in {"beside": DISCS[0] + 2 * speck, "alone": 2 * ball(SHAPE, (50, 50), 0)}.items():
        tiny = write_values(tmp_path / name, [first, *DISCS[1:]])
        with pytest.raises(InputError, match=r"case0\.png: . of its voxels hold 2.*--ignore-label 2"):
            speckseg.evaluate(tiny, tiny)
        assert speckseg.evaluate(tiny, tiny, label=[1, 2])["by_class"]["2"]["lesion_recall"]["mean"] == 1


def test_a_faint_value_in_mask_after_mask_is_no_stain(tmp_path):
    paths = sorted(write_values(tmp_path, [255 * disc + 10 * SECOND for disc in DISCS]).iterdir())
    with pytest.raises(InputError, match="--label 10 --label 255"):
        meaning(paths)
    assert np.array_equal(meaning(paths, 10)[1][0], SECOND)


@pytest.mark.parametrize("radius", [1, 8])
def test_255_beside_1_is_asked_about(tmp_path, radius):
    lesion, margin = ball(SHAPE, (30, 30), radius), ball(SHAPE, (30, 30), radius + 2)
    truth = write_values(tmp_path / "truth", [np.where(lesion, 1, 255 * margin)] * 3)
    predictions = write(tmp_path / "predictions", [margin] * 3)
    with pytest.raises(InputError, match="--ignore-label 255"):
        speckseg.evaluate(predictions, truth)
    assert mean(speckseg.evaluate(predictions, truth, ignore_label=255)) == 1


def write_volume(path, array):
    write_image(Image(array.astype(np.uint8), AFFINE), path)
    return path


@pytest.mark.parametrize("truth_name", ["truth.nii", "truth.seg.nrrd"])
def test_an_organ_is_never_read_as_its_tumour(tmp_path, truth_name):
    truth = tmp_path / truth_name
    if truth.suffix == ".nrrd":
        slicer(truth, {"liver": ORGAN, "tumour": LESION})
    else:
        write_volume(truth, 1 * ORGAN + LESION)

    def recall(predictions):
        label = "tumour" if truth.suffix == ".nrrd" else "tumour=2"
        return mean(speckseg.evaluate(predictions, truth, label=label), "lesion_recall")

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
    assert mean(speckseg.evaluate(predictions, truth, label="tumour"), "lesion_recall") == 0


def test_a_binary_truth_is_not_scored_against_a_predicted_organ(tmp_path):
    with pytest.raises(InputError, match="more like the predictions' value 2"):
        speckseg.evaluate(
            write_volume(tmp_path / "p.nii", 1 * ORGAN + LESION), write_volume(tmp_path / "t.nii", LESION)
        )


def test_predictions_that_number_their_lesions_are_asked_about(tmp_path):
    lesions = [DISCS[0], SECOND, ball(SHAPE, (50, 10), 4)]
    numbered = [sum(number * lesion for number, lesion in enumerate(lesions[:count], 1)) for count in (1, 2, 3)]
    predictions = write_values(tmp_path / "p", numbered)
    truth = write_values(tmp_path / "t", [array > 0 for array in numbered])
    with pytest.raises(InputError, match="--label lesion=1-3"):
        speckseg.evaluate(predictions, truth)
    assert mean(speckseg.evaluate(predictions, truth, label="lesion=1-3")) == 1


def test_a_segment_of_another_name_never_makes_a_case_healthy(tmp_path):
    masks = [{"tumour": LESION, "cyst": OTHER}, {"cyst": OTHER}, {"GTV": LESION}]
    truth = write(tmp_path / "truth", masks, slicer, ".seg.nrrd")
    predictions = write(tmp_path / "predictions", [LESION, LESION & False, LESION & False], write_volume, ".nii")
    with pytest.raises(InputError, match=r"^\S+case2.*no segment 'tumour', but one named 'GTV'"):
        speckseg.evaluate(predictions, truth, label="tumour")
    assert mean(speckseg.evaluate(predictions, truth, label="tumour,GTV"), "lesion_recall") == 0.5
    summary = speckseg.evaluate(predictions, truth, label=["tumour", "background=GTV"])
    assert (mean(summary, "lesion_recall"), summary["healthy"]["cases"]) == (1, 2)
    assert "2 of 3 true masks have no segment 'tumour'" in summary["notes"][0]


def write_turned_set(folder, orientations, on_stored_pixels):
    """Pictures with an EXIF orientation, and exact predictions on the pictures as displayed."""
    for number, orientation in enumerate(orientations):
        mask = DISCS[number]
        image = np.random.default_rng(number).normal(90, 15, SHAPE) + 90 * mask
        tags = PIL.Image.Exif()
        tags[0x0112] = orientation
        for part, array in {"images": image.astype(np.uint8), "tagged": mask}.items():
            (folder / part).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(array).save(folder / part / f"case{number}.png", exif=tags)
        displayed = speckseg.read_image(folder / f"tagged/case{number}.png").array > 0
        plain(folder / f"set/masks/case{number}.png", mask if on_stored_pixels else displayed)
        plain(folder / f"exact/case{number}.png", displayed)
    (folder / "images").rename(folder / "set/images")
    return folder / "set"


def test_masks_drawn_on_turned_pictures_as_displayed_need_no_remark(tmp_path):
    data = write_turned_set(tmp_path, (2, 3, 4, 6, 7, 8), on_stored_pixels=False)
    for predictions in ("exact", "tagged"):
        summary = speckseg.evaluate(tmp_path / predictions, data)
        assert (mean(summary), summary["notes"]) == (1, [])


def test_masks_with_the_stored_shape_are_turned(tmp_path):
    data = write_turned_set(tmp_path, (1, 5, 6, 7, 8), on_stored_pixels=True)
    assert mean(speckseg.evaluate(tmp_path / "exact", data)) == 1
    found = speckseg.inspect(data)
    assert (found["problems"], "turned by its EXIF orientation" in found["notes"][0]) == ([], True)


@pytest.mark.parametrize("orientation", [2, 3, 4])
def test_a_mask_on_stored_pixels_of_the_same_shape_is_refused(tmp_path, orientation):
    data = write_turned_set(tmp_path, (orientation, 1, 1, 1), on_stored_pixels=True)
    (problem,) = speckseg.inspect(data)["problems"]
    assert "case0.png is turned by its EXIF orientation" in problem
    with pytest.raises(InputError, match="EXIF"):
        speckseg.evaluate(tmp_path / "exact", data)


def write_set_with_second_masks(folder, second):
    write(folder / "set", [picture(seed)[0] for seed in range(6)], save)
    write(folder / "set", DISCS, ending="_mask.png")
    write(folder / "set", second, ending="_mask_1.png")
    return folder / "set"


def test_files_of_separate_lesions_are_joined(tmp_path):
    data = write_set_with_second_masks(tmp_path, [SECOND] * 3)
    predictions = write(tmp_path / "exact", [*(disc | SECOND for disc in DISCS[:3]), *DISCS[3:]])
    summary = speckseg.evaluate(predictions, data, tmp_path / "out")
    assert (mean(summary), summary["lesions"]["found"], summary["lesions"]["false_alarms"]) == (1, 9, 0)
    (further,) = read_evaluation(tmp_path / "out")[1].pairs["case0"].further_masks
    assert further.samefile(data / "case0_mask_1.png")


def test_two_readers_of_one_lesion_are_never_merged(tmp_path):
    data = write_set_with_second_masks(tmp_path, [np.roll(DISCS[0], 4, axis=1)])
    cause = "case0_mask_1.png: it outlines the same lesion"
    assert cause in speckseg.inspect(data)["problems"][0]
    with pytest.raises(InputError, match=cause):
        speckseg.evaluate(write(tmp_path / "exact", DISCS), data)
