import json
import shlex
from pathlib import Path

from labelling_samples import Tab, opened

import speckseg
from speckseg.studies import demo


def test_the_demo_finds_its_aneurysms_and_says_that_they_are_synthetic(cli, tmp_path, monkeypatch):
    # Steps in place of its budget, so that a slow machine learns as much.
    monkeypatch.setattr(demo, "train", lambda *paths, budget, **options: speckseg.train(*paths, steps=150, **options))
    monkeypatch.setattr(demo, "_CASES", {"train": 15, "test": 10})
    monkeypatch.setattr(demo, "_UNLABELLED_CASES", 2)
    outcome = cli("demo", "-o", tmp_path)
    assert outcome.status == 0
    assert "synthetic" in outcome.err
    assert "These scans are synthetic" in (tmp_path / "report.html").read_text(encoding="utf-8")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["cases"], summary["healthy"]["cases"], summary["trained_on"]) == (10, 3, 0)
    assert summary["metrics"]["dice"]["mean"] > 0.3
    assert summary["metrics"]["aupr"]["mean"] > 0.6
    data, _, model = shlex.split(outcome.out.partition("speckseg label")[2])
    with opened(Path(data), Path(model)) as project:
        assert Tab(project).take_draft().status == "draft"
        assert project.classes.names_by_value == {1: "aneurysm"}
