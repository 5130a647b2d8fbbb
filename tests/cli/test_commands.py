import json

from speckseg.evaluation.protocols import PROTOCOLS


def test_the_help_names_every_protocol(cli):
    text = "".join(cli("evaluate", "--help").out.split())
    assert [name for name in PROTOCOLS if name not in text] == []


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
