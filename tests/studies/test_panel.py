import json
import shutil
from statistics import fmean

import numpy as np
import pytest
from public_layouts import write_polyp
from samples import picture, save, write_frames, write_volumes

import speckseg
from speckseg import InputError
from speckseg.studies import network_run

STUDY = """
[data.discs]
folds = 2
healthy = "../healthy"

[rows]
threshold = { method = "threshold" }

[measures]
dice = { data = "discs" }
aupr = { data = "discs", metric = "aupr" }
"""


@pytest.fixture(autouse=True)
def without_pages(monkeypatch):
    monkeypatch.setattr("speckseg.api.evaluate.write_page", lambda *_: None)
    monkeypatch.setattr("speckseg.report.evaluation_page.evaluation_page", lambda *_: None)


def figures(summary, row="threshold"):
    return {measure["name"]: measure["rows"][row] for measure in summary["measures"]}


def test_the_panel_gives_one_table_of_its_measures(cli, tmp_path):
    polyp = tmp_path / "data/polyp"
    write_frames(polyp / "train", 6)
    write_frames(polyp / "test/Kvasir", 2)
    write_frames(polyp / "test/CVC-ColonDB", 1, radii=(3, 3.5))
    write_frames(polyp / "test/CVC-300", 1, radii=(2, 2.5))
    # It is missed, which must lower the mean of the sets, and not the figure of the small polyps.
    save(polyp / "test/CVC-300/images/secret00.png", picture(0)[0] // 4)
    save(polyp / "healthy/marked.png", picture(0)[0])
    for name in "abc":
        save(polyp / f"healthy/{name}.png", np.full((64, 80, 3), 90, np.uint8))
    out = tmp_path / "out"
    done = cli("benchmark", "panel", "--data", polyp.parent, "-o", out, "--row", "threshold", "--seed", 0, "--json")
    found = {name: figure["mean"] for name, figure in figures(done.json).items()}
    dice = {table["test"]: table["rows"][0]["metrics"]["dice"]["mean"] for table in done.json["tables"]}
    assert dice["Kvasir"] > 0.9
    assert dice["CVC-300"] != dice["CVC-ColonDB"]
    assert found == {
        "Polyps, Dice": pytest.approx((dice["Kvasir"] + dice["CVC-ColonDB"] + dice["CVC-300"]) / 3),
        "Polyps under 1%, Dice": pytest.approx(dice["CVC-ColonDB"], abs=1e-5),
        "Healthy frames marked": 0.25,
    }
    assert "| Healthy frames marked | - | 30 min | 0.250 |" in (out / "results.md").read_text()


def test_the_panel_gives_each_data_set_its_own_budget_and_rival(tmp_path, monkeypatch):
    asked = {}

    def refuse(data, output, *, budget, config, **_):
        asked[data.parent.name] = (budget, config["network"])
        raise InputError("Not trained.")

    monkeypatch.setattr(network_run, "train", refuse)
    for name, write, ending in (("ulcer", write_frames, "png"), ("lidc", write_volumes, "nii.gz")):
        write(tmp_path / name, 1)
        (tmp_path / name / "folds.csv").write_text(f"image,mask\nimages/secret00.{ending},masks/secret00.{ending}")
    with pytest.raises(InputError, match="rival on lidc fold 3, seed 1: Not trained"):
        speckseg.benchmark("panel", tmp_path / "out", data=tmp_path, row="rival", stretch=0.5)
    assert asked == {"ulcer": (180, "unet-resnet34"), "lidc": (60, "speckseg.networks.segresnet:SegResNet")}


def test_folds_are_averaged_and_changed_data_are_noticed(tmp_path):
    data = write_frames(tmp_path / "discs", 6)
    healthy = save(tmp_path / "healthy/a.png", np.full((64, 80, 3), 90, np.uint8))
    (tmp_path / "s.toml").write_text(
        STUDY + 'marked = { data = "discs", tests = "../healthy", metric = "healthy_marked" }'
    )

    def run(seed=0):
        return figures(speckseg.benchmark(tmp_path / "s.toml", tmp_path / "out", data=data, seed=seed))

    first = run(seed=[0, 1])
    paths = sorted(tmp_path.glob("out/runs/discs/threshold/seed-0/default/discs-fold-*/evaluation/summary.json"))
    by_fold = [json.loads(path.read_text())["metrics"]["aupr"]["mean"] for path in paths]
    assert len(by_fold) == 2
    assert first["aupr"]["by_seed"] == dict.fromkeys("01", pytest.approx(fmean(by_fold)))
    assert first["marked"]["mean"] == 0

    written_at = paths[0].stat().st_mtime_ns
    save(healthy, picture(0)[0])
    assert run()["marked"]["mean"] == 1
    assert paths[0].stat().st_mtime_ns == written_at

    shutil.copy(data / "masks/secret00.png", data / "masks/secret01.png")
    with pytest.raises(InputError, match="differs in training files"):
        run()

    # A folder from before the digests is picked up as it is.
    for path in tmp_path.glob("out/runs/*/*/*/run.json"):
        path.write_text(path.read_text().replace("training_files", "unknown"))
    for path in tmp_path.rglob("data-digest.txt"):
        path.unlink()
    run()
    assert paths[0].stat().st_mtime_ns == written_at


def test_a_missing_library_is_named_before_any_run(tmp_path, monkeypatch):
    monkeypatch.setattr("speckseg.studies.rivals.methods.find_spec", lambda _: None)
    data = write_polyp(tmp_path / "polyp")
    with pytest.raises(InputError, match="pip install scikit-learn"):
        speckseg.benchmark("panel", tmp_path / "out", data={"polyp": data})
    assert not (tmp_path / "out").exists()
