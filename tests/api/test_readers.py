import csv
import json
import re
import shutil

import numpy as np
import pytest
from samples import STORED, ball, picture, save
from score_samples import DISCS, blobs, write_masks

import speckseg
from speckseg import InputError

SIDED_WORDS = re.compile(
    r"truth|\btrue\b|miss|false|alarm|predict|recall|precision|sensitiv|healthy|found", re.IGNORECASE
)
EMPTY = np.zeros((64, 64), bool)


def agreement(folder, first, second, **options):
    return speckseg.evaluate(folder / first, folder / second, readers=True, **options)


def swapped(figures, is_difference=False):
    """What the summary should be with the readers in the other order."""
    if not isinstance(figures, dict):
        return figures
    if is_difference:
        return figures | {"mean": -figures["mean"], "ci95": [-end for end in reversed(figures["ci95"])]}
    names = {"first": "second", "first_only": "second_only", "lower_limit": "upper_limit"}
    names |= {other: name for name, other in names.items()}
    return {
        names.get(key, key): swapped(value, key.endswith(("_limit", "_difference"))) for key, value in figures.items()
    }


def flat(figures, path=()):
    if not isinstance(figures, dict | list):
        return {path: figures}
    items = figures.items() if isinstance(figures, dict) else enumerate(figures)
    return {name: leaf for key, value in items for name, leaf in flat(value, (*path, key)).items()}


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    """Lesions that split, merge or are one reader's, and cases that one or both left empty."""
    folder = tmp_path_factory.mktemp("readers")
    drawn = [blobs(seed, (64, 64)) for seed in range(6)]
    redrawn = [np.roll(mask, 2, 0) & (np.arange(64) % 16 > 0) | DISCS[0] for mask in drawn]
    write_masks(folder / "ann", [*drawn, EMPTY, DISCS[3], EMPTY], "{}_ann.png", value=1)
    write_masks(folder / "bob", [*redrawn, DISCS[2], EMPTY, EMPTY, DISCS[1]], "{}_bob.png")
    return folder


@pytest.mark.parametrize("options", [{}, {"min_size": 15, "merge_distance": 3}])
def test_swapping_the_readers_changes_only_signs_and_names(outlined, options):
    forth, back = agreement(outlined, "ann", "bob", **options), agreement(outlined, "bob", "ann", **options)
    expected = swapped(forth) | {"readers": ["bob", "ann"], "by_diameter": list(map(swapped, forth["by_diameter"]))}
    assert flat(back) == pytest.approx(flat(expected))
    assert forth["cases"] == 9
    assert forth["lesions"]["first_only"] != forth["lesions"]["second_only"]
    assert any("such as case9_bob, have a mask of bob alone" in note for note in forth["notes"])


def test_nothing_speaks_of_a_truth_and_compare_refuses_the_folder(outlined, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(outlined)
    done = cli("evaluate", "ann", "bob", "--readers", "-o", "out")
    assert "Cohen's kappa" in done.out
    texts = [path.read_text() for path in outlined.glob("out/[!.]*")]
    assert len(texts) == 4
    shown = re.sub(r'data:[^"]*|<(script|style)>.*?</\1>', "", " ".join([done.out, done.err, *texts]), flags=re.DOTALL)
    assert SIDED_WORDS.findall(shown) == []
    assert "Bland-Altman plot of ann minus bob" in shown
    with pytest.raises(InputError, match="two readers"):
        speckseg.compare([STORED / "format-1/evaluation", outlined / "out"])


def test_the_figures_of_a_case_worked_by_hand(tmp_path):
    first, second = np.zeros((2, 20, 40), bool)
    first[2:6, 2:12] = first[15:17, 30:32] = True
    second[2:6, 2:6] = second[2:6, 8:12] = True
    write_masks(tmp_path / "a", [first, first, EMPTY])
    write_masks(tmp_path / "b", [second, second & False, EMPTY])
    summary = agreement(tmp_path, "a", "b", output=tmp_path / "out")
    assert summary["metrics"]["dice"]["mean"] == pytest.approx((64 / 76 + 0) / 2)
    assert (summary["metrics"]["dice"]["n"], summary["metrics"]["hd95"]["n"]) == (2, 1)
    assert [summary["lesions"][key] for key in ("first", "first_only", "second", "second_only")] == [4, 3, 2, 0]
    assert summary["lesions"]["shared"]["mean"] == 3 / 6
    assert [summary["whole_cases"][key] for key in ("both", "first_only", "second_only", "neither")] == [1, 1, 0, 1]
    assert summary["agreement"]["load"]["mean_difference"]["mean"] == pytest.approx((12 + 44) / 3)
    with (tmp_path / "out/lesions.csv").open() as file:
        marks = [(row["reader"], row["marked_by"]) for row in csv.DictReader(file) if row["case"] == "case0"]
    assert marks == [("a", "both"), ("a", "this reader only"), ("b", "both"), ("b", "both")]


def test_classes_and_ignored_voxels_count_alike_from_either_reader(tmp_path):
    small = ball((64, 64), (55, 55), 4)
    save(tmp_path / "a/x.png", (DISCS[5] + 2 * small).astype(np.uint8))
    save(tmp_path / "b/x.png", DISCS[5].astype(np.uint8))
    save(tmp_path / "c/x.png", (7 * DISCS[5]).astype(np.uint8))
    save(tmp_path / "d/x.png", (DISCS[5] | small).astype(np.uint8))
    for order in ("ab", "ba"):
        summary = agreement(tmp_path, *order)
        assert [metrics["dice"]["mean"] for metrics in summary["by_class"].values()] == [1, 0]
        assert summary["notes"][0].startswith("Only a outlined '2'")
    assert [agreement(tmp_path, *order, ignore_label=2)["metrics"]["dice"]["mean"] for order in ("ad", "da")] == [1, 1]
    assert "The value 1 of b and the value 7 of c" in agreement(tmp_path, "b", "c")["notes"][0]
    with pytest.raises(InputError, match="no class in common"):
        agreement(tmp_path, "a", "c")


def test_either_reader_may_give_the_patients_and_a_model_may_be_a_reader(frame_model, pictures, tmp_path):
    rows = [f"{pictures}/images/secret{n:02d}.png,{pictures}/masks/secret{n:02d}.png,one" for n in range(20)]
    (tmp_path / "person.csv").write_text("\n".join(["image,mask,group", *rows]))
    shutil.copytree(frame_model / "run/predictions", tmp_path / "model")
    for order in (("person.csv", "model"), ("model", "person.csv")):
        summary = agreement(tmp_path, *order)
        assert (summary["cases"], summary["patients"]) == (4, 1)
        assert summary["metrics"]["dice"]["mean"] > 0.85
        assert "4 mask(s) of model are a model's predictions that nobody has changed." in summary["notes"]


def test_cases_pair_by_name_unless_two_files_are_given(tmp_path):
    save(tmp_path / "a/case_1.png", DISCS[3])
    save(tmp_path / "b/case_2.png", DISCS[3])
    with pytest.raises(InputError, match="no case in common"):
        agreement(tmp_path, "a", "b")
    assert agreement(tmp_path, "a/case_1.png", "b/case_2.png")["metrics"]["dice"]["mean"] == 1
    with pytest.raises(InputError, match="Leave them out with --readers"):
        agreement(tmp_path, "a", "a", protocol="brats")


def test_one_reader_may_draw_polygons_and_the_other_paint_masks(tmp_path):
    painted = np.zeros((64, 80), bool)
    painted[10:21, 10:31] = True
    shape = {"label": "polyp", "shape_type": "polygon", "points": [[10, 10], [30, 10], [30, 20], [10, 20]]}
    for name, shapes, mask in (("x", [shape], painted), ("y", [], painted), ("z", [], painted & False)):
        save(tmp_path / f"drawn/{name}.png", picture(0)[0])
        sheet = {"shapes": shapes, "imagePath": f"{name}.png", "imageHeight": 64, "imageWidth": 80}
        (tmp_path / f"drawn/{name}.json").write_text(json.dumps(sheet))
        save(tmp_path / f"painted/{name}.png", mask * np.uint8(255))
    for order, alone in ((("drawn", "painted"), "second_only"), (("painted", "drawn"), "first_only")):
        summary = agreement(tmp_path, *order)
        assert summary["metrics"]["dice"]["mean"] == pytest.approx(0.5, abs=0.01)
        assert [summary["whole_cases"][key] for key in ("both", alone, "neither")] == [1, 1, 1]


def test_an_absent_mask_may_mean_that_the_reader_saw_nothing(tmp_path):
    for reader, case in ("ax", "ay", "bx", "bz", "bw"):
        save(tmp_path / reader / f"{case}.png", DISCS[3])
    for order, counts in (("ab", [1, 1, 2]), ("ba", [1, 2, 1])):
        summary = agreement(tmp_path, *order, missing_masks="healthy")
        assert [summary["whole_cases"][key] for key in ("both", "first_only", "second_only")] == counts
        assert summary["metrics"]["dice"]["mean"] == 1 / 4
