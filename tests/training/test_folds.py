import csv
import json
import shutil

import numpy as np
import pytest
from samples import TINY

import speckseg
from speckseg import InputError


@pytest.fixture(scope="module")
def ensemble(volumes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ensemble")
    speckseg.train(volumes, folder, folds=2, steps=12, config={"batch_size": 2})
    return folder


def held_out(model):
    with (model / "run/split.csv").open() as file:
        return {row["case"] for row in csv.DictReader(file) if row["split"] == "val"}


def test_each_case_is_scored_once_by_the_fold_that_did_not_see_it(ensemble, volumes):
    first, second = (held_out(ensemble / f"run/fold-{number}") for number in (0, 1))
    assert (len(first), len(second), first & second) == (5, 5, set())
    means = [
        json.loads(path.read_text())["metrics"]["dice"]["mean"] for path in ensemble.glob("run/fold-*/run/summary.json")
    ]
    summary = json.loads((ensemble / "run/summary.json").read_text())
    assert (summary["cases"], summary["metrics"]["dice"]["mean"]) == (10, pytest.approx(np.mean(means)))
    scan = volumes / "images" / f"{min(first)}.nii.gz"
    assert [speckseg.load(home).predict(scan).trained_on for home in (ensemble / "run/fold-0", ensemble)] == [
        False,
        True,
    ]


def test_the_report_tells_of_every_fold(ensemble):
    methods = (ensemble / "run/report.html").read_text().rpartition("<h2>Methods</h2>")[2]
    for fact in ("In 2-fold cross-validation", "trained for 12 steps", "averages the probabilities of the 2 folds"):
        assert fact in methods
    assert "secret" not in methods
    assert "cross-validation" not in (ensemble / "run/fold-0/run/report.html").read_text()


def test_the_three_shared_files_predict_the_folds_mean(ensemble, volumes, tmp_path):
    shutil.copytree(ensemble, tmp_path / "shared", ignore=shutil.ignore_patterns("run"))
    scan = volumes / "images/secret00.nii.gz"
    mean = np.mean(
        [
            speckseg.load(home, "cpu", precision="float32").predict(scan).probabilities
            for home in ensemble.glob("run/fold-*")
        ],
        0,
    )
    assert (
        np.abs(speckseg.load(tmp_path / "shared", "cpu", precision="float32").predict(scan).probabilities - mean).max()
        < 1e-3
    )
    assert np.abs(speckseg.load(tmp_path / "shared", "cpu", "speck").predict(scan).probabilities - mean).max() < 0.05


def test_one_fold_can_be_trained_alone(ensemble, volumes, tmp_path):
    assert speckseg.train(volumes, tmp_path, folds=2, fold=1, steps=1).card.members == 1
    assert held_out(tmp_path) == held_out(ensemble / "run/fold-1")


def test_folds_that_cannot_be_made_are_refused_before_training(pictures, tmp_path):
    def table(folds):
        rows = [
            f"{pictures}/images/secret0{n}.png,{pictures}/masks/secret0{n}.png,p{n // 2},{folds[n]}" for n in range(4)
        ]
        (tmp_path / "t.csv").write_text("\n".join(["image,mask,group,fold", *rows]))
        return tmp_path / "t.csv"

    for folds, count, cause in [
        ([""] * 4, 3, "too few"),
        ("0011", 3, "own folds"),
        ("0101", 2, "patient 'p0'"),
        ("0011", 1, "from 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            speckseg.train(table(folds), tmp_path / "model", folds=count, steps=1, **TINY)
    assert not (tmp_path / "model").exists()
