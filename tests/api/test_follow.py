import csv

import numpy as np
import pytest
import SimpleITK
from anatomy_samples import centred, move, retina, scan
from score_samples import MARKUP

import speckseg
from speckseg.core.errors import InputError
from speckseg.io.files import write_image
from speckseg.preprocessing.registration import registering
from speckseg.tracking.visits import read_visits


def listed(folder, *visits, suffix=".nii.gz"):
    """A visit is a group, a date, and an image with its mask."""
    with (folder / "visits.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["group", "date", "image", "mask"])
        for number, (group, date, (image, mask)) in enumerate(visits):
            write_image(image, folder / f"{number}{suffix}")
            write_image(mask, folder / f"{number}-mask{suffix}")
            table.writerow([group, date, f"{number}{suffix}", f"{number}-mask{suffix}"])
    return folder / "visits.csv"


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_moved_patient_is_followed_and_a_visit_that_fails_stops_no_other(tmp_path, cli):
    pose = move((8, 0, -10), (40, -30, 10))
    first = scan(balls=[((-10, -10, 0), 6), ((10, 10, 0), 4), ((-10, 12, 4), 3)])
    later = [((-10, -10, 0), 6), ((10, 10, 0), 7), ((10, -14, -4), 3)]
    second = scan(grid=centred((36, 40, 20), (1.6, 1.6, 2.4)), pose=pose, balls=later, seed=1)
    blank = (speckseg.Image(np.zeros((9, 9, 9), np.uint8), np.eye(4)),) * 2
    table = listed(tmp_path, ("P1", "14 Mar 2024", second), ("P1", "2023-01-05", first), ("P1", "2023-06-01", blank))
    done = cli("follow", table, "-o", tmp_path / "out")
    assert done.status == 1
    assert "2.nii.gz: registration to" in done.err
    changes = rows(tmp_path / "out/changes.csv")
    assert [(row["date"], row["lesion"], row["status"]) for row in changes[3:]] == [
        ("2024-03-14", str(number), status) for number, status in enumerate(("stable", "grown", "gone", "new"), 1)
    ]
    assert [row["registration"] for row in rows(tmp_path / "out/loads.csv")] == ["baseline", "failed", "registered"]
    numbered = speckseg.read_image(tmp_path / "out/patients/P1/2024-03-14.nii.gz")
    assert np.array_equal(numbered.array > 0, second[1].array > 0)
    assert set(np.unique(numbered.array)) == {0, 1, 2, 4}
    transform = SimpleITK.ReadTransform(str(tmp_path / "out/patients/P1/2024-03-14.tfm"))
    assert transform.TransformPoint((-10, 0, 5)) == pytest.approx((pose @ [10, 0, 5, 1])[:3] * [-1, -1, 1], abs=0.5)
    page = (tmp_path / "out/report.html").read_text()
    assert all(text in page for text in ("1 new, 1 grown, 1 gone", "Lesion 4: new", "could not be", "inform research"))


def test_a_zoomed_photograph_has_not_grown_and_a_single_target_gets_a_doubling_time(tmp_path):
    spot = ((10, -20), 8)
    visits = [
        (MARKUP, "2023-01-01", retina(spots=[spot])),
        (MARKUP, "2023-04-11", retina(degrees=12, zoom=1.3, shift_px=(5, 9), spots=[spot])),
        ("b", "2023-01-01", retina(spots=[spot])),
        ("b", "2023-04-11", retina(spots=[(spot[0], 16)])),
    ]
    done = speckseg.follow(listed(tmp_path, *visits, suffix=".png"), tmp_path / "out")
    zoomed, grown = done.changes[1::2]
    assert (zoomed.status, zoomed.size / zoomed.previous_size) == ("stable", pytest.approx(1.3**2, rel=0.05))
    assert (grown.status, grown.doubling_days) == ("grown", pytest.approx(50, rel=0.05))
    assert "Doubling time" in (tmp_path / "out/patients/b/report.html").read_text()
    index = (tmp_path / "out/report.html").read_text()
    assert "patients/b/report.html" in index
    assert MARKUP not in index


def test_a_model_outlines_the_visits_and_edited_results_are_kept(tmp_path, volumes, volume_model, monkeypatch):
    monkeypatch.delattr(registering, "_Pair")
    image = volumes / "images/secret00.nii.gz"
    (tmp_path / "visits.csv").write_text(f"group,date,image\na,2023-01-01,{image}\na,2024-01-01,{image}")
    arguments = tmp_path / "visits.csv", tmp_path / "out"
    with pytest.raises(InputError, match="--model"):
        speckseg.follow(*arguments)
    done = speckseg.follow(*arguments, model=volume_model, registered=True)
    assert {change.status for change in done.changes} == {"baseline", "stable"}
    (tmp_path / "out/changes.csv").write_text("mine")
    with pytest.raises(InputError, match="has been changed"):
        speckseg.follow(*arguments, model=volume_model)


def test_a_table_may_have_a_title_merged_cells_and_a_study_arm(tmp_path):
    lines = ["Cohort 1", "", "Group;Patient ID;Birth date;Scan date;Image", "drug;P01;1.1.1970;13.2.2024;a.png"]
    lines += [";;;1.3.2024 9:00;b.png", ";p1;;1.3.2024 8:00;c.png", "drug;P02;;1.3.2024;d.png"]
    (tmp_path / "visits.csv").write_text("\n".join(lines))
    dates = {group: [visit.date for visit in visits] for group, visits in read_visits(tmp_path / "visits.csv").items()}
    assert dates == {"P01": ["2024-02-13", "2024-03-01T08:00:00", "2024-03-01T09:00:00"], "P02": ["2024-03-01"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("group,image\na,a.png", "no column 'date'"),
        ("date,image\n2024-01-01,a.png", "no column 'group'"),
        ("group,date,image\na,2024-01-01,a.png\na,1 Jan 2024,b.png", "'a' has 2 rows of 2024-01-01"),
        ("group,date,image\na,2024-01-01,a.png\na,3/4/2024,b.png", "line 3: '3/4/2024' could be"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, cause):
    (tmp_path / "visits.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        speckseg.follow(tmp_path / "visits.csv", tmp_path / "out")
