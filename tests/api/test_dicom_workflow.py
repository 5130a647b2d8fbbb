"""From a hospital's folders to a DICOM-SEG."""

import json
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK
from dicom_samples import AFFINE, LPS, SECRET, box, enhanced, identity, rtstruct, save, seg, slices, write_series
from samples import TINY, dice, picture, volume
from samples import save as save_picture

import speckseg
from speckseg import Image, InputError
from speckseg.data.layouts.discovery import find_dataset
from speckseg.io.files import write_image

TILTED = AFFINE + np.array([[0, 0, 0, 0], [0, 0, 0.4, 0], [0, 0, 0, 0], [0, 0, 0, 0]])


def seg_points(path):
    """By segment, the world positions of a SEG's voxels. GDCM decodes them, and no code of speckseg or highdicom."""
    frames, header = (
        SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path, imageIO="GDCMImageIO")),
        pydicom.dcmread(path),
    )
    shared, points = header.SharedFunctionalGroupsSequence[0], {}
    across, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    steps = np.array([down, across]) * np.array(shared.PixelMeasuresSequence[0].PixelSpacing)[:, None]
    for frame, group in zip(frames, header.PerFrameFunctionalGroupsSequence, strict=True):
        found = (np.argwhere(frame) @ steps + np.array(group.PlanePositionSequence[0].ImagePositionPatient)) @ LPS[
            :3, :3
        ]
        segment = (group.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence)[0]
        points.setdefault(segment.ReferencedSegmentNumber, []).extend(found)
    return points


def assert_seg_equals_nifti(seg_path, nifti_path, values):
    mask = speckseg.read_image(nifti_path)
    drawn = np.zeros_like(mask.array)
    for number, points in seg_points(seg_path).items():
        indices = (np.reshape(points, (-1, 3)) - mask.affine[:3, 3]) @ np.linalg.inv(mask.affine[:3, :3]).T
        assert np.abs(indices - indices.round()).max(initial=0) < 0.01
        drawn[tuple(indices.round().astype(int).T)] = values[number - 1]
    assert mask.array.any()
    assert np.array_equal(drawn, mask.array)


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """Four patients with two studies each. A study has two series, and a SEG that refers to one of them."""
    root = tmp_path_factory.mktemp("hospital")
    for number in range(8):
        (image, mask), who = volume(number), identity(number // 2)
        series = slices(image, **who)
        write_series(root / f"visit{number}/CT", series)
        write_series(
            root / f"visit{number}/other", slices(image[:8, :8], **identity(number // 2, who["StudyInstanceUID"]))
        )
        masks = {"Bright": mask == 1, "Dark": mask == 4}
        save(seg(dict(reversed(masks.items())) if number % 2 else masks, series), root / f"visit{number}/300/1-1.dcm")
    return root


@pytest.mark.parametrize("kind", ["series", "tilted", "enhanced"])
def test_a_seg_equals_the_nifti_and_refers_to_its_slices(volume_model, tmp_path, kind):
    image, mask = volume(50)
    sources = [enhanced(image)] if kind == "enhanced" else slices(image, TILTED if kind == "tilted" else AFFINE)
    folder = write_series(tmp_path / "scan", sources)
    nifti, written = (
        next(
            iter(
                speckseg.predict(volume_model, folder, tmp_path / form, format=form, probabilities=True).masks.values()
            )
        )
        for form in ("same", "dicom-seg")
    )
    assert (nifti.name, written.name) == (
        ("IM0.nii.gz", "IM0.dcm") if kind == "enhanced" else ("scan.nii.gz", "scan.dcm")
    )
    assert_seg_equals_nifti(written, nifti, (1, 4))
    assert dice(speckseg.read_image(nifti).array == 1, mask == 1) > 0.8
    referred = pydicom.dcmread(written).ReferencedSeriesSequence[0]
    assert referred.SeriesInstanceUID == sources[0].SeriesInstanceUID
    assert {entry.ReferencedSOPInstanceUID for entry in referred.ReferencedInstanceSequence} == {
        s.SOPInstanceUID for s in sources
    }
    (tmp_path / "same/predictions.json").unlink()  # Otherwise it would not count as truth.
    scores = speckseg.evaluate(tmp_path / "dicom-seg", tmp_path / "same")["metrics"]
    assert (scores["dice"]["mean"], "aupr" in scores) == (1, True)


def test_an_empty_prediction_is_a_valid_seg(volume_model, tmp_path):
    folder = write_series(tmp_path / "scan", slices(np.zeros((28, 24, 16), np.int16)))
    result = speckseg.load(volume_model).predict(folder)
    result.save(tmp_path / "a.dcm")
    assert speckseg.read_image(tmp_path / "a.dcm").grid.matches(result.image.grid)
    assert not speckseg.read_image(tmp_path / "a.dcm").array.any()


def test_a_seg_needs_a_dicom_source_and_never_replaces_it(volume_model, volumes, tmp_path):
    with pytest.raises(InputError, match="must be DICOM"):
        speckseg.predict(volume_model, volumes, tmp_path, format="dicom-seg")
    for number, dataset in enumerate(slices(volume(0)[0])):
        save(dataset, tmp_path / f"{number}.dcm")
    with pytest.raises(InputError, match="never overwritten"):
        speckseg.load(volume_model).predict(tmp_path).save(tmp_path / "3.dcm")


def test_training_to_report_by_patient_and_without_a_name(cli, hospital, tmp_path):
    (tmp_path / "small.toml").write_text("batch_size = 2")
    runs = [
        cli("inspect", hospital, "-o", tmp_path / "audit", "--json"),
        cli("train", hospital, "-o", tmp_path / "model", "--steps", 70, "--config", tmp_path / "small.toml"),
        cli("predict", tmp_path / "model", tmp_path / "model/run/split.csv", "-o", tmp_path / "masks", "--report"),
        cli("evaluate", tmp_path / "masks", hospital, "-o", tmp_path / "scores", "--json"),
        cli("evaluate", tmp_path / "masks", hospital, "--label", "dark", "--label", "bright", "--json"),
    ]
    assert [run.status for run in runs] == [0] * 5
    found = runs[0].json
    assert (found["cases"], found["groups"], found["split"]["val"]) == (8, 4, 2)
    assert [entry["name"] for entry in found["labels"]["classes"]] == ["Bright", "Dark"]
    assert runs[3].json["metrics"]["dice"]["mean"] == pytest.approx(runs[4].json["metrics"]["dice"]["mean"])
    assert runs[3].json["metrics"]["dice"]["mean"] > 0.7
    assert "data:image/jpeg" in (tmp_path / "scores/report.html").read_text()
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    written += "".join(run.out + run.err for run in runs).encode()
    assert SECRET.encode() not in written
    assert pydicom.uid.PYDICOM_ROOT_UID.encode() not in written


@pytest.mark.parametrize(
    ("series", "mask"),
    [
        ("images/{}", "masks/{}.nii.gz"),
        ("images/{}/DICOM/0001", "masks/{}.seg.nrrd"),
        ("{}", "{}/mask.nii.gz"),
        ("{}", "{}-labels.nii.gz"),
        ("{}/CT", "{}/seg.nii.gz"),
        ("{}/images", "{}/RS.1.2.3.dcm"),
        ("{}", "{}/structures"),
    ],
)
def test_a_series_pairs_as_a_file_would(tmp_path, series, mask):
    for name in ("a", "b"):
        write_series(tmp_path / series.format(name), slices(volume(0)[0], **identity(name)))
        if ".n" in mask:
            write_image(Image(volume(0)[1], AFFINE), tmp_path / mask.format(name))
        else:
            save(rtstruct({"GTV": [box(3, 8, 4)]}), tmp_path / mask.format(name))
    found = speckseg.inspect(tmp_path)
    assert not found["problems"]
    assert [(pair["case"], pair["mask"]) for pair in found["pairs"]] == [
        (n, str(tmp_path / mask.format(n))) for n in "ab"
    ]


def test_single_slices_with_png_masks_stay_with_their_patient(tmp_path):
    rows = ["image,mask"]
    for patient in range(5):
        pictures = [picture(4 * patient + number) for number in range(4)]
        for number, dataset in enumerate(
            slices(np.stack([image[..., 0].T for image, _ in pictures], -1), **identity(patient))
        ):
            name = f"{number}x{patient}"
            save(dataset, tmp_path / f"data/images/{name}.dcm")
            save_picture(tmp_path / f"data/masks/{name}.png", pictures[number][1])
            rows.append(f"images/{name}.dcm,masks/{name}.png")
    (tmp_path / "data/list.csv").write_text("\n".join(rows))
    for source in ("data", "data/list.csv"):
        cases = find_dataset(tmp_path / source).cases
        assert len({(case.name[-1], case.group) for case in cases}) == len({case.group for case in cases}) == 5
    model = speckseg.train(tmp_path / "data", tmp_path / "model", steps=60, config={"batch_size": 8}, **TINY)
    assert json.loads((tmp_path / "model/run/summary.json").read_text())["patients"] == 1
    scores = []
    for form in ("same", "dicom-seg"):
        assert len(speckseg.predict(model, tmp_path / "data/images", tmp_path / form, format=form).masks) == 20
        scores.append(speckseg.evaluate(tmp_path / form, tmp_path / "data")["metrics"]["dice"]["mean"])
    assert scores[0] == scores[1] > 0.5


def test_a_patient_in_train_and_test_is_refused(hospital, tmp_path):
    for number, split in enumerate(("train", "test", "train")):
        shutil.copytree(hospital / f"visit{number}", tmp_path / split / f"visit{number}")
    with pytest.raises(InputError, match="cases in test and train") as error:
        speckseg.inspect(tmp_path)
    assert SECRET not in str(error.value)


def test_one_broken_series_stops_no_other(cli, volume_model, tmp_path):
    for name in ("gap", "cut", "good"):
        write_series(tmp_path / "in" / name, slices(volume(0)[0], **identity(name)))
    (tmp_path / "in/gap/IM3").unlink()
    (tmp_path / "in/cut/IM3").write_bytes((tmp_path / "in/cut/IM3").read_bytes()[:-200])
    done = cli("predict", volume_model, tmp_path / "in", "-o", tmp_path / "out")
    assert (done.status, [path.name for path in (tmp_path / "out").glob("*.gz")]) == (1, ["good.nii.gz"])
    assert "is missing" in done.err
    assert "cut: IM3: cannot be read" in done.err


def test_the_real_series_goes_to_a_seg_that_equals_the_nifti(real_data, tmp_path):
    series, labels = (real_data / "formats/dicom" / name for name in ("ct-series", "ct-series-labels.nii.gz"))
    (tmp_path / "t.csv").write_text(f"image,mask\n{series},{labels}")
    config = {"view": "slabs", "spacing": [2, 4, 4], "patch": [128, 128], "batch_size": 2, "learning_rate": 0.02}
    model = speckseg.train(
        tmp_path / "t.csv", tmp_path / "model", steps=40, label="organs=1-117", config=config, **TINY
    )
    for form in ("nifti", "dicom-seg"):
        speckseg.predict(model, series, tmp_path / form, format=form)
    assert_seg_equals_nifti(tmp_path / "dicom-seg/ct-series.dcm", tmp_path / "nifti/ct-series.nii.gz", (1,))
