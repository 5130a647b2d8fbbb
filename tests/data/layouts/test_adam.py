from public_layouts import write_adam

from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.layouts.discovery import find_dataset


def test_adam_ignores_treated_aneurysms_and_keeps_a_persons_visits_together(tmp_path):
    audit = audit_dataset(write_adam(tmp_path), None, None, [], None, folds=5)
    assert (audit.channels, audit.labels.as_specs(), audit.labels.ignored) == (
        ["TOF", "struct_aligned"],
        ["aneurysm=1"],
        (2,),
    )
    folds = {case.name: case.fold for case in audit.cases}
    assert folds["10051B"] == folds["10051F"]
    assert len(set(folds.values())) == 5
    assert [case.name for case in find_dataset(tmp_path / "10002").cases] == ["10002"]
