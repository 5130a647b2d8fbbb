import numpy as np
import pytest
from samples import STORED
from score_samples import DISCS, write_masks

import speckseg
from speckseg import InputError


@pytest.fixture(scope="module")
def evaluations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    truth = write_masks(folder / "truth", DISCS)
    for name, masks in {"old_1": [np.roll(disc, 3, 0) for disc in DISCS], "=new|%": DISCS}.items():
        speckseg.evaluate(write_masks(folder / "masks" / name, masks), truth, folder / name)
    return folder / "old_1", folder / "=new|%"


def test_compare_gives_paired_differences_overall_and_by_size(evaluations, tmp_path, cli):
    summary = cli("compare", *evaluations, "-o", tmp_path, "--json").json
    old, new = summary["metrics"]["dice"].values()
    assert new["difference"]["mean"] == pytest.approx(1 - old["mean"])
    assert new["difference"]["ci95"][0] > 0
    assert new["difference"]["p"] < 0.001
    gains = [entry["metrics"]["dice"]["=new|%"]["difference"]["mean"] for entry in summary["by_size"]]
    assert gains == sorted(gains, reverse=True)
    curve = summary["size_analysis"]["by_ratio"]["=new|%"]["difference"]
    assert (curve["positive_sum"], curve["negative_sum"]) == (
        pytest.approx(sum(point["mean"] for point in curve["points"])),
        0,
    )
    assert ",'=new|%," in (tmp_path / "comparison.csv").read_text()
    assert r"| old\_1 | =new\|% |" in (tmp_path / "comparison.md").read_text()
    assert r"old\_1 & =new\textbar{}\% &" in (tmp_path / "comparison.tex").read_text()


@pytest.mark.parametrize(
    ("masks", "protocol", "cause"),
    [
        (DISCS[:5], "default", "same cases"),
        (DISCS[::-1], "default", "different true masks"),
        (DISCS, "pranet", "one rule"),
    ],
)
def test_compare_refuses_what_does_not_pair(evaluations, tmp_path, masks, protocol, cause):
    speckseg.evaluate(write_masks(tmp_path / "masks", masks), tmp_path / "masks", tmp_path / "other", protocol=protocol)
    with pytest.raises(InputError, match=cause):
        speckseg.compare([evaluations[0], tmp_path / "other"])


def test_compare_opens_a_folder_with_the_old_confidence_column(tmp_path):
    first = STORED / "format-1"
    assert ",confidence," in (first / "evaluation/lesions.csv").read_text()
    speckseg.evaluate(first / "predictions", first / "data", tmp_path / "new")
    summary = speckseg.compare({"old": first / "evaluation", "new": tmp_path / "new"}, tmp_path / "out")
    (entry,) = summary["by_diameter"]
    assert entry["metrics"]["dice"]["new"]["difference"]["mean"] == pytest.approx(0, abs=1e-5)
