import json
import subprocess
import sys

import pytest

import speckseg
from speckseg.studies import demo


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "speckseg", "--help"], capture_output=True, text=True
    )
    assert (done.returncode, "predict" in done.stdout) == (0, True)
    assert "numpy" not in done.stderr


def test_inspect_prints_the_plan(cli, volumes):
    outcome = cli("inspect", volumes, "--label", "dark=4")
    assert outcome.status == 0
    for part in ("'dark' is 4", "1.5 x 1 x 1 mm", "erases 0 lesions", "patches"):
        assert part in outcome.out


def test_train_predict_and_evaluate(cli, pictures, tmp_path):
    (tmp_path / "plan.toml").write_text("batch_size = 4")
    options = "--encoder", "test_resnet", "--no-pretrained", "--config", tmp_path / "plan.toml", "--fold", 1
    assert cli("train", pictures, "-o", tmp_path / "m", "--steps", 2, *options).status == 0
    assert json.loads((tmp_path / "m/model.json").read_text())["plan"]["batch_size"] == 4
    assert cli("predict", tmp_path / "m", pictures, "-o", tmp_path / "p", "--fold", 1).status == 0
    outcome = cli("evaluate", tmp_path / "p", pictures, "--fold", 1)
    assert (outcome.status, "Lesion recall" in outcome.out, "trained on" in outcome.err) == (0, True, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", "nowhere"], "nowhere: no such folder or CSV"),
        (["inspect", "DATA", "--network", "cfnet"], "Did you mean 'cfanet'"),
        (["inspect", "DATA", "--fold", "9"], "No case is in fold 9"),
        (["train", "DATA", "-o", "m", "--budget", "1m", "--steps", "5"], "Give one"),
        (["train", "DATA", "-o", "m", "--encoder", "resnet81"], "Unknown encoder"),
        (["train", "DATA", "-o", "m", "--device", "tpu"], "Unknown device"),
        (["predict", "DATA", "DATA", "-o", "p"], "not a model folder"),
        (["evaluate", "DATA", "DATA", "--protocol", "pranett"], "Did you mean 'pranet'"),
        (["compare", "DATA", "other", "-o", "c"], "not an evaluation folder"),
        (["demo", "-o", "DATA"], "holds other files"),
    ],
)
def test_a_fault_is_one_message_and_status_2(cli, pictures, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*(pictures if argument == "DATA" else argument for argument in arguments))
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_the_demo_finds_its_aneurysms_and_says_that_they_are_synthetic(cli, tmp_path, monkeypatch):
    # Steps in place of its budget, so that a slow machine learns as much.
    monkeypatch.setattr(demo, "train", lambda *paths, budget, **options: speckseg.train(*paths, steps=150, **options))
    outcome = cli("demo", "-o", tmp_path)
    assert outcome.status == 0
    assert "synthetic" in outcome.err
    assert "These scans are synthetic" in (tmp_path / "report.html").read_text(encoding="utf-8")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["cases"], summary["healthy"]["cases"], summary["trained_on"]) == (30, 6, 0)
    assert summary["metrics"]["dice"]["mean"] > 0.3
    assert summary["metrics"]["aupr"]["mean"] > 0.6
