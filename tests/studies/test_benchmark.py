import csv
import json

import pytest
from public_layouts import WRITERS
from samples import two_layers

import speckseg
from speckseg import InputError
from speckseg.model.card import read_card
from speckseg.model.runtimes.selection import open_runtimes
from speckseg.studies import network_run
from speckseg.studies.study_file import SHIPPED_FOLDER, read_study

STUDIES_WITHOUT_MEASURES = [path for path in sorted(SHIPPED_FOLDER.glob("*.toml")) if not read_study(path).measures]
STUDY = """
title = "Discs <b>"
protocol = "cfanet"
seeds = [0, 1]
steps = 2

[data.discs]
path = "{path}"
folds = 2

[settings]
network = "speck"
batch_size = 2

[rows]
"=plain_1" = {{}}
fast = {{ learning_rate = 0.02 }}

[published.discs]
fast = [0.75]
"""


@pytest.fixture(scope="module")
def public_data(tmp_path_factory):
    return {name: write(tmp_path_factory.mktemp(name)) for name, write in WRITERS.items()}


@pytest.fixture
def without_exports(monkeypatch):
    """They take most of a one-step run's time, and other tests cover them for every network."""
    monkeypatch.setattr("speckseg.model.saving._export", lambda network, shape, path, **_: path.touch())
    monkeypatch.setattr(
        "speckseg.training.run.open_runtimes",
        lambda home, card, *_: open_runtimes(home, card, "cpu", card.network, "auto"),
    )
    monkeypatch.setattr("speckseg.api.train.load", lambda *_: None)
    monkeypatch.setattr(network_run, "load", lambda home, *_: speckseg.load(home, "cpu", read_card(home).network))


@pytest.mark.parametrize("path", STUDIES_WITHOUT_MEASURES, ids=lambda path: path.stem)
def test_every_shipped_study_runs_to_its_table(path, public_data, tmp_path, without_exports, monkeypatch):
    study = read_study(path)
    if path.stem != "polyps-10-minutes":  # That one builds the real networks, which are slow.
        monkeypatch.setattr(
            "speckseg.networks.create", lambda _, channels, classes, **__: two_layers(channels, classes, 2)
        )
    summary = speckseg.benchmark(
        path.stem,
        tmp_path,
        data={name: public_data[name] for name in study.data},
        fold=0,
        steps=1,
        encoder="test_resnet",
        pretrained=False,
        config={"patch": [32, 32], "batch_size": 2, "scales": [1], "close_up": False},
    )
    assert not summary["failures"]
    assert [table["data"] for table in summary["tables"]] == list(study.data)
    text = (tmp_path / "results.md").read_text()
    for table in summary["tables"]:
        assert [row["name"] for row in table["rows"]] == list(study.rows)
        assert (tmp_path / table["comparisons"][0]).is_file()
        for row in table["rows"]:
            assert 0 <= next(iter(row["metrics"].values()))["mean"] <= 1
            assert list(row["published"].values()) == study.published.get(table["test"], {}).get(row["name"], [])
            assert all(str(figure) in text for figure in row["published"].values())
    assert "not pretrained" in text
    assert any("ETIS" in note for note in summary["notes"]) == ("ETIS" in path.read_text())


@pytest.mark.usefixtures("without_exports")
def test_a_study_resumes_and_never_mixes_settings(cli, volumes, tmp_path, monkeypatch):
    study, out, trained, train = tmp_path / "study.toml", tmp_path / "out", [], network_run.train
    study.write_text(STUDY.format(path=volumes))

    def stopping_once(*arguments, **options):
        trained.append(arguments[1])
        if len(trained) == 4:
            raise KeyboardInterrupt
        return train(*arguments, **options)

    monkeypatch.setattr(network_run, "train", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        speckseg.benchmark(study, out)
    done = cli("benchmark", study, "-o", out, "--json")
    assert (done.status, len(trained), len(set(trained))) == (0, 9, 8)
    (table,) = done.json["tables"]
    assert (table["cases"], len(table["comparisons"]), table["rows"][1]["seeds"]) == (10, 2, [0, 1])
    by_seed = [
        json.loads(path.read_text()) for path in out.glob("runs/discs/fast/*/cfanet/discs/evaluation/summary.json")
    ]
    assert [summary["trained_on"] for summary in by_seed] == [0, 0]
    assert table["rows"][1]["metrics"]["dice"]["mean"] == pytest.approx(
        sum(s["metrics"]["dice"]["mean"] for s in by_seed) / 2
    )
    with (out / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["scope"], row["metric"]) == ("all", "dice")]
    assert [(row["row"], row["published"]) for row in rows] == [("'=plain_1", ""), ("fast", "0.75")]
    assert "Discs &lt;b&gt;" in (out / "report.html").read_text()
    assert r"=plain\_1" in (out / "results.tex").read_text()

    changed = cli("benchmark", study, "-o", out, "--steps", 3)
    assert (changed.status, "differs in steps" in changed.err, len(trained)) == (2, True, 9)


def test_a_row_that_fails_stops_no_other(cli, pictures, tmp_path):
    rows = "offline = { encoder = 'test_resnet.r160_in1k' }\ntiny = { encoder = 'test_resnet', pretrained = false }"
    (tmp_path / "s.toml").write_text(f"[data.discs]\n[settings]\nnetwork = 'speck'\n[rows]\n{rows}")
    done = cli("benchmark", tmp_path / "s.toml", "-o", tmp_path / "out", "--data", pictures, "--steps", 1)
    assert (done.status, "tiny" in done.out, "offline on discs, seed 0" in done.err) == (1, True, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds", "seed_s", "Did you mean 'seeds'"),
        ("learning_rate", "learning_rte", "Did you mean 'learning_rate'"),
        ('network = "speck"', 'network = "spek"', "Row '=plain_1'.*Did you mean 'speck'"),
        ("fast = [", "fest = [", "Did you mean 'fast'"),
        ("folds = 2", "folds = 1", "data.discs.folds"),
        ("path =", "# path =", "--data discs=PATH"),
        ('"=plain_1"', "FAST", "share this folder"),
        ("steps = 2", "steps = 2\nbudget = '1m'", "Give one"),
        ("learning_rate = 0.02", "method = 'forrest'", "Did you mean 'forest'"),
        ("learning_rate = 0.02", "method = 'forest', patch = [8, 8]", "takes no settings"),
        ("folds = 2", "rows.fest = {}", "Did you mean 'fast'"),
        ("folds = 2", "healthy = 'none'", "only a measure"),
        ("[rows]", "[measures]\nm = { data = 'disc' }\n[rows]", "Did you mean 'discs'"),
        ("[rows]", "[measures]\nm = { data = 'discs', metric = 'aupr' }\n[rows]", "Unknown metric 'aupr'"),
        ("[rows]", "[rows", r"study\.toml.*line"),
    ],
)
def test_a_slip_in_the_study_is_named_before_any_training(volumes, tmp_path, old, new, cause):
    (tmp_path / "study.toml").write_text(STUDY.format(path=volumes).replace(old, new))
    with pytest.raises(InputError, match=cause):
        speckseg.benchmark(tmp_path / "study.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_another_kind_of_folder_is_not_written_over(volumes, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.format(path=volumes))
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="no record of writing it"):
        speckseg.benchmark(tmp_path / "study.toml", tmp_path)
