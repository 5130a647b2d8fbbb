import json

import numpy as np
import PIL.Image
import pytest
from annotation_samples import (
    NAMES,
    SIZE,
    WRITERS,
    audited,
    class_maps,
    coco,
    corners,
    cvat,
    feature,
    labelme,
    run_lengths,
    truth,
    write,
    write_coco,
    write_images,
    write_kaggle,
    write_yolo,
)
from samples import save

import speckseg
from speckseg import InputError
from speckseg.data.annotations.prompts import Prompt, case_prompts
from speckseg.data.layouts.discovery import find_dataset
from speckseg.data.layouts.table import write_table

SQUARE = corners(4, 4, 12, 12)


def write_predictions(folder):
    for number in range(4):
        save(folder / f"f{number}.png", (truth(number) == 1) * np.uint8(255))
    return folder


def drawn(root, name, content, label=None):
    """The classes of one image, by name."""
    write_images(root, 1)
    write(root / name, content)
    audit = audited(root, label)
    assert not audit.problems
    classes = class_maps(audit)["f0"]
    return {entry.name: classes == number for number, entry in enumerate(audit.labels.classes, 1)}


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
def test_each_format_gives_the_same_masks(tmp_path, writer):
    writer(tmp_path / "set")
    audit = audited(tmp_path / "set")
    assert (audit.problems, tuple(entry.name for entry in audit.labels.classes)) == ([], NAMES)
    write_table(tmp_path / "split.csv", audit.cases)
    for found in (audit, audited(tmp_path / "split.csv")):
        maps = class_maps(found)
        assert all(np.array_equal(maps[f"f{number}"], truth(number)) for number in range(4))
    scores = speckseg.evaluate(write_predictions(tmp_path / "pred"), tmp_path / "set", label="polyp")
    assert (scores["cases"], scores["metrics"]["dice"]["mean"], scores["healthy"]["cases"]) == (4, 1, 1)


def test_a_coco_file_is_a_data_set_a_column_of_masks_and_a_truth_without_images(tmp_path):
    write_coco(tmp_path / "set")
    file = tmp_path / "set/annotations/instances_default.json"
    rows = "".join(f"set/images/default/f{number}.png,{file}\n" for number in range(4))
    for source in (file, write(tmp_path / "t.csv", "image,mask\n" + rows)):
        assert np.array_equal(class_maps(audited(source))["f3"], truth(3))
    alone = write(tmp_path / "alone/truth.json", coco(range(4)))
    scores = speckseg.evaluate(write_predictions(tmp_path / "alone/pred"), alone, label="polyp")
    assert (scores["cases"], scores["metrics"]["dice"]["mean"]) == (4, 1)


def test_namesakes_in_two_splits_find_their_own_files(tmp_path):
    for split, numbers in (("train2017", (1, 2)), ("val2017", (2, 3))):
        write_images(tmp_path / split)
        write(tmp_path / f"annotations/instances_{split}.json", coco(numbers))
    found = {case.name: case.split for case in find_dataset(tmp_path).cases if case.mask}
    assert found == {"train2017_f1": "train", "train2017_f2": "train", "val2017_f2": "val", "val2017_f3": "val"}


def test_a_competition_s_table_is_of_its_training_images(tmp_path):
    write_kaggle(tmp_path)
    write_images(tmp_path / "test_images")
    assert {case.split for case in find_dataset(tmp_path).cases if case.mask} == {"train"}


def test_two_files_that_outline_one_image_are_not_merged(tmp_path):
    for reader in ("ann", "bob"):
        write(tmp_path / f"{reader}.json", coco(write_images(tmp_path)))
    assert "never merged" in audited(tmp_path).problems[0]
    assert not audited(tmp_path / "bob.json").problems


def test_an_edited_file_is_read_again(tmp_path):
    content = coco(write_images(tmp_path))
    file = write(tmp_path / "a.json", content)
    audit = audited(tmp_path)
    write(file, content | {"annotations": []})
    assert not class_maps(audit)["f3"].any()


def test_an_image_named_like_a_mask_is_an_image_if_it_is_annotated(tmp_path):
    write_images(tmp_path, 1)
    (tmp_path / "f0.png").rename(tmp_path / "seg_1.png")
    write(tmp_path / "seg_1.json", labelme([("polyp", "polygon", SQUARE)]))
    assert [case.name for case in audited(tmp_path).cases] == ["seg_1"]


def test_shapes_on_the_stored_pixels_turn_with_the_photograph(tmp_path):
    write(tmp_path / "a.json", coco([3]))
    picture = PIL.Image.fromarray(truth(3) * 100)
    exif = picture.getexif()
    exif[274] = 6
    picture.save(tmp_path / "f3.jpg", exif=exif)
    assert np.array_equal(class_maps(audited(tmp_path))["f3"], np.rot90(truth(3), -1))


def test_labelme_shapes_cover_each_other_in_order_and_none_is_lost(tmp_path):
    shapes = [
        ("speck", "polygon", corners(5, 5, 6, 6)),
        ("organ", "polygon", corners(2, 2, 20, 20)),
        ("_background_", "polygon", corners(10, 10, 12, 12)),
        ("disc", "circle", [[20, 10], [23, 10]]),
        ("block", "rectangle", [[35, 20], [30, 15]]),
        ("__ignore__", "point", [[34, 5]]),
    ]
    found = drawn(tmp_path, "f0.json", labelme(shapes))
    sizes = {name: mask.sum() for name, mask in found.items()}
    assert sizes == {"speck": 4, "block": 36, "disc": 37, "organ": 19 * 19 - 4 - 9 - found["disc"][:, :21].sum()}


def test_qupath_keeps_holes_and_passes_over_rulers_and_regions(tmp_path):
    features = [
        feature("Tumor", "MultiPolygon", [[SQUARE, corners(6, 6, 8, 8)], [corners(20.4, 4.6, 22.6, 6.4)]]),
        feature("Tumor", "LineString", [[0, 0], [30, 20]]),
        feature("Region*", "Polygon", [corners(0, 0, 40, 24)]),
    ]
    assert {name: mask.sum() for name, mask in drawn(tmp_path, "f0.json", features).items()} == {"Tumor": 60 + 3}


def test_cvat_tracks_ellipses_and_turned_boxes(tmp_path):
    save(tmp_path / "images/frame_000007.PNG", np.random.default_rng(0).integers(0, 255, SIZE, np.uint8))
    tracks = (
        '<track label="polyp"><ellipse frame="7" cx="10" cy="12" rx="8" ry="3" rotation="90"/>'
        '<ellipse frame="8" outside="1" cx="10" cy="12" rx="8" ry="3"/></track>'
        '<track label="ulcer"><box frame="7" xtl="24" ytl="10" xbr="36" ybr="14" rotation="90"/></track>'
    )
    write(tmp_path / "annotations.xml", cvat(tracks))
    (classes,) = class_maps(audited(tmp_path)).values()
    assert [np.ptp(np.argwhere(classes == value), axis=0).tolist() for value in (1, 2)] == [[16, 6], [11, 3]]


def changed_coco(**changes):
    content = coco([1])
    content["images"][0]["file_name"] = "f0.png"
    content["annotations"][0] |= {"id": 77} | changes
    return content


MALFORMED = [
    ("a.json", changed_coco(segmentation=[[1, 2, 3, 4, 5]]), "annotation 77: .*pairs"),
    ("a.json", changed_coco(segmentation=[[1, 2, 3, 4]]), "annotation 77: .*fewer than 3"),
    ("a.json", changed_coco(segmentation=[[1, 2, 3, 4, 5, None]]), "annotation 77: .*no position"),
    ("a.json", changed_coco(segmentation=[[100, 2, 130, 4, 150, 9]]), "annotation 77: it lies outside"),
    ("a.json", changed_coco(segmentation={"size": SIZE, "counts": [5, 5]}), "annotation 77: .*add up"),
    ("a.json", changed_coco(segmentation={"size": [2, 5], "counts": [5, 5]}), "annotation 77: its runs cover 5x2"),
    ("a.json", changed_coco(category_id=9), "annotation 77: .*category_id 9"),
    ("a.json", changed_coco(image_id=9), "annotation 77: .*image_id 9"),
    ("a.json", json.dumps(changed_coco())[:-9], "not valid JSON .*line 1"),
    ("f0.json", labelme([("a", "polygon", SQUARE), ("a", "blob", SQUARE)]), "shape 2: .*'blob'"),
    ("f0.json", labelme([("a", "mask", SQUARE[:2], "AAAA")]), "shape 1: it is malformed"),
    ("f0.json", labelme([("a", "polygon", SQUARE)]) | {"imageWidth": 80}, "at 80x24 pixels"),
    ("f0.geojson", [{"type": "Feature"}], "feature 1: it lacks 'geometry'"),
    ("f0.txt", "0 .1 .1 .5 .1 .5 .5\n0 .1 .1 .5 .1 .5", "line 2: .*pairs"),
    ("f0.txt", "0 10 10 20 10 20 20", "line 1: .*from 0 to 1"),
    ("a.xml", cvat('<image name="f0.png"><polygon label="a" points="1,x"/></image>'), "polygon 1 of f0.png"),
    ("a.xml", cvat("<image>"), "not valid XML .*line 1"),
    ("a.csv", "ImageId,EncodedPixels\nf0,1 5\nf0,9 2 30", "line 3: .*pairs"),
    ("a.csv", "ImageId,EncodedPixels\nf0,100 5 19 5", "line 2: .*go backwards"),
    ("a.csv", "ImageId,EncodedPixels\nf0,950 50", "line 2: its runs reach beyond"),
    ("a.csv", f"img,rle_mask\nf0,{run_lengths(truth(1).T > 0)}", "line 2: its runs follow the image's rows"),
]


@pytest.mark.parametrize(("name", "content", "cause"), MALFORMED, ids=[cause for *_, cause in MALFORMED])
def test_a_malformed_annotation_names_its_file_and_entry(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        drawn(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", changed_coco(segmentation=[], bbox=[4, 6, 8, 6])),
        ("f0.json", labelme([("polyp", "rectangle", [[4, 6], [12, 12]])])),
        ("f0.txt", "0 0.2 0.375 0.2 0.25"),
        ("a.xml", cvat('<image name="f0.png"><box label="polyp" xtl="4" ytl="6" xbr="12" ybr="12"/></image>')),
    ],
)
def test_boxes_alone_are_prompts_and_no_masks(tmp_path, name, content):
    write(tmp_path / "classes.txt", "polyp\n")
    with pytest.raises(InputError, match=r"boxes and points are no masks.*speckseg label"):
        drawn(tmp_path, name, content)
    (case,) = find_dataset(tmp_path).cases
    assert (case.mask, case_prompts(case, SIZE)) == (None, [Prompt("polyp", box=((6, 4), (11, 11)))])


def test_a_lesion_with_only_a_box_never_becomes_background(tmp_path):
    write_yolo(tmp_path)
    with (tmp_path / "train/labels/f1.txt").open("a") as file:
        file.write("0 0.15 0.25 0.25 0.4\n1 0.8 0.8 0.1 0.1\n")  # The first is a box around its polyp.
    assert "f1.txt, line 3: it marks 'ulcer'" in audited(tmp_path, missing_masks="healthy").problems[0]
    assert [case.name for case in audited(tmp_path, missing_masks="unlabelled").unlabelled] == ["f0", "f1"]
    assert not audited(tmp_path, "polyp").problems


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (["tumor"], ["tumour"], "join all its names"),
        (["polyp-1"], ["polyp-1", "polyp-2"], "join all its names"),
        (["rater1", "rater2"], ["rater1", "rater2"], "several readers"),
    ],
)
def test_typed_names_that_may_be_no_classes_are_refused(tmp_path, first, second, cause):
    for number, names in zip(write_images(tmp_path, 2), (first, second), strict=True):
        write(tmp_path / f"f{number}.json", labelme([(name, "polygon", SQUARE) for name in names]))
    with pytest.raises(InputError, match=cause):
        audited(tmp_path)
    assert not audited(tmp_path, f"lesion={','.join({*first, *second})}").problems


def test_a_mask_file_may_stand_beside_annotations_of_one_class(tmp_path):
    write(tmp_path / "a.json", coco([1]))
    write_images(tmp_path / "images", 2)
    save(tmp_path / "masks/f0.png", (truth(3) > 0) * np.uint8(255))
    maps = class_maps(audited(tmp_path))
    assert np.array_equal(maps["f0"], truth(3) > 0)
    assert np.array_equal(maps["f1"], truth(1))


def test_a_real_roboflow_export(real_data):
    found = speckseg.inspect(real_data / "formats/coco", missing_masks="unlabelled")
    assert (found["cases"], len(found["unlabelled"]), found["problems"]) == (5, 7, [])
    assert [entry["name"] for entry in found["labels"]["classes"]] == ["Tumor"]
