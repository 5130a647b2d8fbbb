"""Masks of named segments: DICOM-SEG, RTSTRUCT and Slicer's files."""

import numpy as np
import pytest
from dicom_samples import AFFINE, box, rtstruct, save, seg
from hypothesis import given
from hypothesis import strategies as st
from mask_samples import LESION, ORGAN, OTHER, SHAPE, slicer
from matplotlib.path import Path as Polygon
from samples import ball

from speckseg import Image, InputError, read_image
from speckseg.data.labels.alignment import classes_on, read_any_mask
from speckseg.data.labels.meaning import IGNORED
from speckseg.data.labels.survey import decide_labels, survey_masks
from speckseg.io.contours import contour_voxels

BLANK = Image(np.zeros(SHAPE), AFFINE)


def read(paths, label=None, ignore=None, image=BLANK):
    labels = decide_labels(survey_masks(paths, []), label, ignore, {})
    return labels, [image.like(classes_on(image.grid, "image", read_any_mask(path), labels)).array for path in paths]


WRITERS = {
    "seg": lambda path, masks: save(seg(masks), path.with_suffix(".dcm")),
    "slicer": lambda path, masks: slicer(path.with_suffix(".seg.nrrd"), masks),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_classes_go_by_name_whatever_the_numbers(tmp_path, write):
    paths = [
        write(tmp_path / "a", {"Liver": ORGAN, "Tumour": LESION, "Cyst": OTHER}),
        write(tmp_path / "b", {"TUMOUR": LESION, "cyst": OTHER, "liver": ORGAN}),
    ]
    assert all(np.array_equal(classes, LESION) for classes in read(paths, "tumour")[1])
    labels, maps = read(paths, ["tumour", "liver"], "cyst")
    assert all(np.array_equal(classes, 2 * ORGAN - LESION + IGNORED * OTHER) for classes in maps)
    assert "the smaller wins" in labels.describe()
    assert np.array_equal(read(paths, "any=tumour,cyst")[1][1], LESION | OTHER)
    for label, cause in [
        (None, "'Liver' and 'Tumour' overlap"),
        (1, "Choose by name"),
        ("tumor", "Did you mean 'Tumour'"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(paths, label)


def test_another_spelling_is_never_a_healthy_case(tmp_path):
    paths = [save(seg({name: LESION}), tmp_path / f"{name}.dcm") for name in ("GTV", "GTV_1")]
    for label, cause in [(None, "name their segments differently"), ("GTV", "but one named 'GTV_1'")]:
        with pytest.raises(InputError, match=cause):
            read(paths, label)
    assert all(np.array_equal(classes, LESION) for label in ("t=GTV,GTV_1", 1) for classes in read(paths, label)[1])


def test_a_seg_alone_spans_its_frames_with_the_empty_ones_between(tmp_path):
    mask = OTHER | ball(SHAPE, (9, 9, 9), 1)
    image = read_image(save(seg({"a": mask}), tmp_path / "a.dcm"))
    assert np.array_equal(image.array, mask[:, :, 1:11])


def test_a_cropped_slicer_file_is_put_in_its_place(tmp_path):
    moved = AFFINE.copy()
    moved[:, 3] = AFFINE @ [4, 3, 1, 1]
    path = slicer(tmp_path / "a.seg.nrrd", {"organ": ORGAN[4:17, 3:16, 1:], "lesion": LESION[4:17, 3:16, 1:]}, moved)
    assert np.array_equal(read([path], "lesion")[1][0], LESION)


@pytest.mark.parametrize("change", [(0, 3, 0.5), (2, 3, 30), (2, 2, 1.5), (0, 0, -1)])
def test_segments_that_lie_elsewhere_are_refused_with_both_grids(tmp_path, change):
    moved = AFFINE.copy()
    moved[change[:2]] += change[2]
    with pytest.raises(InputError, match=r"'a' does not fit image.* Its grid is .* The image's grid is 21x19x12"):
        read([slicer(tmp_path / "a.seg.nrrd", {"a": ORGAN, "b": OTHER}, moved)], "a")


def test_contours_by_edges_or_centres_with_holes_and_specks(tmp_path):
    outlines = {"edges": [box(2.5, 8.5, 3), box(4.5, 6.5, 3)], "centres": [box(3, 8, 5)], "speck": [box(12.1, 12.4, 7)]}
    expected = np.zeros(SHAPE, np.uint8)
    expected[3:9, 3:9, 3], expected[5:7, 5:7, 3], expected[3:9, 3:9, 5], expected[12, 12, 7] = 1, 0, 2, 3
    assert np.array_equal(read([save(rtstruct(outlines), tmp_path / "rs.dcm")])[1][0], expected)
    for polygon, cause in [
        (box(3, 8, 3.5), "between the image's slices"),
        (box(3, 8, 40), "outside"),
        (box(60, 70, 3), "outside"),
    ]:
        with pytest.raises(InputError, match=cause):
            read([save(rtstruct({"a": [polygon]}), tmp_path / "rs.dcm")])


@given(st.integers(0, 10**6), st.integers(0, 2))
def test_contours_hold_the_voxel_centres_inside_them(seed, axis):
    random, grid = np.random.default_rng(seed), Image(np.zeros((20, 20, 20)), AFFINE).grid
    angles = np.sort(random.uniform(0, 2 * np.pi, 6) / 6 + np.arange(6) * np.pi / 3)
    corners = random.uniform(6, 14, 2) + random.uniform(3, 11, (6, 1)) * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    drawn = np.zeros(grid.shape, bool)
    drawn.ravel()[contour_voxels([grid.world(np.insert(corners, axis, 4, axis=1))], grid)] = True
    centres = np.argwhere(np.ones((20, 20)))
    inner, outer = (
        Polygon([*corners, corners[0]], closed=True).contains_points(centres, radius=r).reshape(20, 20)
        for r in (-0.1, 0.1)
    )
    assert drawn.sum() == drawn.take(4, axis).sum()
    assert (inner <= drawn.take(4, axis)).all()
    assert (drawn.take(4, axis) <= outer).all()


@pytest.mark.parametrize(
    "dataset", [seg({"a": ORGAN}), rtstruct({"a": [box(3, 8, k) for k in range(8)]})], ids=["seg", "rt"]
)
def test_a_truncated_mask_is_never_a_smaller_one(tmp_path, dataset):
    whole = save(dataset, tmp_path / "a.dcm").read_bytes()
    for size in range(0, len(whole) - 2, 37):
        (tmp_path / "a.dcm").write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.dcm"):
            read([tmp_path / "a.dcm"])
