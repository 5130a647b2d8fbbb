import shutil
from dataclasses import asdict

import numpy as np
import pytest
from samples import save

from speckseg import read_image
from speckseg.core.progress import log
from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.remembered import remembered


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECKSEG_CACHE", str(tmp_path / "cache"))


def facts_of(data, label=None):
    return {name: asdict(facts) for name, facts in audit_dataset(data, label, None, [], None).facts.items()}


@pytest.mark.parametrize("kind", ["pictures", "volumes"])
def test_a_second_audit_decodes_nothing_and_finds_the_same(request, monkeypatch, kind):
    data = request.getfixturevalue(kind)
    first = facts_of(data)
    monkeypatch.setattr("speckseg.data.audit.dataset.read_case_image", None)
    monkeypatch.setattr("speckseg.data.labels.survey.read_case_mask", None)
    np.testing.assert_equal(facts_of(data), first)


def test_a_changed_mask_another_label_and_a_damaged_entry_are_measured_anew(pictures, volumes, tmp_path):
    data = shutil.copytree(pictures, tmp_path / "data")
    before = facts_of(data)
    for entry in (tmp_path / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"true", b"false"))
    np.testing.assert_equal(facts_of(data), before)
    mask = data / "masks/secret00.png"
    save(mask, np.zeros(read_image(mask).array.shape, bool))
    assert [len(facts["secret00"]["lesion_voxels"]) > 0 for facts in (before, facts_of(data))] == [True, False]
    assert [len(facts_of(volumes, label)["secret00"]["class_centres"]) for label in (None, 1)] == [2, 1]


def test_a_warning_is_given_each_time(pictures, caplog):
    for _ in range(2):
        remembered(lambda: log.warning("Odd."), [pictures / "images/secret00.png"], None, [])
    assert caplog.text.count("Odd.") == 2
