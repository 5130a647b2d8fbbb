"""Which series of an export a model takes."""

import json
import shutil

import numpy as np
import pytest
from dicom_samples import AFFINE, SECRET, identity, instance, save, slices, write_series
from pydicom import uid
from samples import STORED, volume

import speckseg
from speckseg import Image, InputError
from speckseg.data.audit.appearance import Appearance, contrast_measures
from speckseg.data.cases import Case
from speckseg.data.layouts.inputs import gather_inputs
from speckseg.data.series.choice import Wanted
from speckseg.data.series.protocol import Protocol, protocols_of
from speckseg.io.files import write_image
from speckseg.model.card import read_card
from speckseg.model.training_range import doubts
from speckseg.model.wanted_series import wanted_series

TINY_SCAN = np.arange(32, dtype=np.int16).reshape(4, 4, 2)
FLAIR = {"SeriesDescription": "t2_tirm_tra", "RepetitionTime": 9000, "EchoTime": 90, "InversionTime": 2500}
T1 = {"SeriesDescription": "se_tra", "RepetitionTime": 500, "EchoTime": 10}
T2 = {"SeriesDescription": "T2W_TSE"}
SCOUT = {"SeriesDescription": "AAHead_Scout"}
REFORMAT = FLAIR | {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}


def head(weighting, seed=0):
    """Ventricles in white matter, with folds of cortex."""
    random = np.random.default_rng(seed)
    radius = np.linalg.norm(np.indices((24, 24, 12)).T / [23, 23, 11] - 0.5, axis=-1).T
    tissue = np.select(
        [radius > 0.48, radius < 0.12, (radius > 0.22) & (random.random(radius.shape) < 0.5)], [0, 1, 2], 3
    )
    levels = {"FLAIR": [0, 20, 125, 100], "T1": [0, 30, 70, 100], "T2": [0, 300, 140, 100]}[weighting]
    return (np.take(levels, tissue) * (3 + seed) + random.integers(0, 20, radius.shape)).astype(np.int16)


def export(folder, patient="1", **series):
    """One study, with a folder for each series and a dose report. `scan` among a series' fields gives its voxels."""
    study = identity(patient) | {"Modality": "MR"}
    for number, (name, fields) in enumerate(series.items(), 1):
        fields = study | {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": number} | fields
        write_series(folder / name, slices(fields.pop("scan", TINY_SCAN), **fields))
    save(instance(uid.XRayRadiationDoseSRStorage, **study | {"Modality": "SR"}), folder / "dose")
    return folder


def wanting(hint="", channel="image", **fields):
    return Wanted(channel, Protocol.of(hint or channel), volumes=[1], **fields)


def gathered(source, *wanted, dims=3):
    return gather_inputs([source], [one.channel for one in wanted], dims, None, None, wanted)


def taken(source, *wanted):
    found = gathered(source, *wanted)
    assert not found.failures
    return [path.name for case in found.cases for path in case.images.values()]


def refusal(source, *wanted):
    found = gathered(source, *wanted)
    assert not found.cases
    (message,) = found.failures
    return message


def test_each_study_gives_its_flair_or_a_refusal_and_the_rest_is_named(tmp_path):
    export(tmp_path / "p1", "1", a=SCOUT, b=T1, c=FLAIR, d=T2, e=REFORMAT)
    export(tmp_path / "p2", "2", a=FLAIR, b=FLAIR | {"SeriesDescription": f"{SECRET} moved"})
    export(tmp_path / "p3", "3", a=T1)
    export(tmp_path / "p4", "4")
    found = gathered(tmp_path, wanting("flair"))
    assert [(case.name, case.first_image) for case in found.cases] == [("p1_c", tmp_path / "p1/c")]
    reasons = {
        "p1/a": "localiser",
        "p1/b": "T1, and",
        "p1/d": "T2, and",
        "p1/e": "derived",
        "p4/dose": "nothing to predict",
    }
    assert all(words in found.passed_over[tmp_path / name] for name, words in reasons.items())
    assert "2 series could be the FLAIR" in found.failures[0]
    assert "MR-2 '... moved'" in found.failures[0]
    assert "no series is the FLAIR" in found.failures[1]


def test_an_only_series_is_taken_however_it_looks_and_a_named_one_whatever_it_is(tmp_path, caplog):
    unlike = wanting("flair", appearance=Appearance(means=(9, 9, 9, 9), spreads=(1, 1, 1, 1)))
    assert taken(export(tmp_path / "1", a=SCOUT, b={"RepetitionTime": 4800, "EchoTime": 300}), unlike) == ["b"]
    assert taken(export(tmp_path / "2", a=T1) / "a", unlike) == ["a"]
    assert "T1, and the model takes FLAIR" in caplog.text
    assert "nothing shows" in refusal(export(tmp_path / "3", a=T1, b={}), wanting("flair"))


def test_series_decides_by_description(tmp_path):
    export(tmp_path, a=SCOUT, b=T2, c={"SeriesDescription": "FLAIR"}, d={"SeriesDescription": "FLAIR_repeat"})
    assert "nothing shows which" in refusal(tmp_path, wanting())
    for text, expected in {"flair": "c", "Flair Rep": "d", "MR-2": "b", "t2": "b", "all": "bcd"}.items():
        assert taken(tmp_path, wanting("flair", text=text)) == list(expected)
    assert "no series matches 'dwi'" in refusal(tmp_path, wanting(text="dwi"))
    assert "2 series could be" in refusal(tmp_path, wanting(text="fla"))


def test_a_model_without_headers_or_names_goes_by_contrast(tmp_path):
    appearance = Appearance.of([contrast_measures(Image(head("FLAIR", seed), AFFINE))[0] for seed in (1, 2, 3)])
    export(tmp_path, **{name: {"scan": head(name)} for name in ("T1", "FLAIR", "T2")})
    assert taken(tmp_path, wanting(appearance=appearance)) == ["FLAIR"]
    shutil.rmtree(tmp_path / "FLAIR")
    assert "nothing shows which" in refusal(tmp_path, wanting(appearance=appearance))


def test_training_headers_tell_series_of_one_kind_apart_and_store_no_text(tmp_path):
    thin = {"Modality": "CT", "SliceThickness": 1, "SeriesDescription": "Mrs Miller"}
    (protocol,) = protocols_of([Case("a", {"image": export(tmp_path / "train", a=thin) / "a"})])
    assert "Miller" not in protocol.model_dump_json()
    others = {
        "a": thin | {"SliceThickness": 5},
        "b": thin | {"ContrastBolusAgent": "iohexol"},
        "c": thin | {"Modality": "PT"},
    }
    assert taken(export(tmp_path / "new", **others, d=thin), Wanted("image", protocol)) == ["d"]


def test_channels_are_paired_within_each_study(tmp_path):
    channels = [wanting(channel=name) for name in ("t1ce", "flair", "t1")]
    export(tmp_path / "p1", "1", a=T1, b=FLAIR, c=T1 | {"ContrastBolusAgent": "Gadovist"}, d=T2)
    export(tmp_path / "p2", "2", a=FLAIR, b=T1 | {"SeriesDescription": "T1 post"}, c=T1)
    assert taken(tmp_path, *channels) == list("cbabac")
    assert "only this series for t1ce and t1" in refusal(export(tmp_path / "p3", "3", a=T1, b=FLAIR), *channels)


def test_one_echo_or_b_value_serves_a_model_of_one_volume(tmp_path):
    shared = identity() | {"Modality": "MR", "SeriesDescription": "pd+t2", "RepetitionTime": 3000}
    write_series(tmp_path, [one for echo in (20, 100) for one in slices(TINY_SCAN, EchoTime=echo, **shared)], "A")
    shared |= {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": 4, "SeriesDescription": "DWI"}
    write_series(tmp_path, [one for b in (0, 1000) for one in slices(TINY_SCAN, DiffusionBValue=b, **shared)], "B")
    assert taken(tmp_path, wanting("t2")) == ["#MR-3-2"]
    assert taken(tmp_path, wanting("dwi")) == ["#MR-4-b1000"]
    assert taken(tmp_path, Wanted("image", Protocol.of("dwi"), volumes=[2])) == ["#MR-4"]


@pytest.mark.parametrize(
    "pattern", ["in_{text}_2020010{study}120000_{number}", "p{study}/{number}_{text}", "sub-{study}_acq-{number}"]
)
def test_studies_as_dcm2niix_writes_them(tmp_path, pattern):
    series = [("se tra", 0.5, 0.01, None), ("tirm*tra", 9, 0.09, 2.5), ("localizer", 0.01, 0.004, None)]
    for study in (1, 2):
        for number, (text, *timing) in enumerate(series, 1):
            name = pattern.format(text=text.replace(" ", "_").replace("*", "_"), study=study, number=number)
            write_image(Image(TINY_SCAN, AFFINE), tmp_path / f"{name}.nii.gz")
            fields = dict(zip(("RepetitionTime", "EchoTime", "InversionTime"), timing, strict=True))
            fields |= {"Modality": "MR", "SeriesDescription": text, "SeriesNumber": number}
            (tmp_path / f"{name}.json").write_text(json.dumps(fields))
    expected = [pattern.format(text="tirm_tra", study=study, number=2).split("/")[-1] + ".nii.gz" for study in (1, 2)]
    assert taken(tmp_path, wanting("flair")) == expected
    assert len(gathered(tmp_path, wanting("flair")).passed_over) == 4
    assert len(taken(tmp_path, wanting(channel="t1"), wanting(channel="flair"))) == 4


def test_names_alone_decide_only_in_a_folder_of_several_kinds(tmp_path):
    for name in ("a/p1_T1", "a/p1_FLAIR", "a/p2_FLAIR", "a/p3", "b/p4_t1"):
        write_image(Image(TINY_SCAN, AFFINE), tmp_path / f"{name}.nii")
    assert taken(tmp_path, wanting("flair")) == ["p1_FLAIR.nii", "p2_FLAIR.nii", "p3.nii", "p4_t1.nii"]
    assert taken(tmp_path / "a", wanting(text="t1")) == ["p1_T1.nii"]
    write_image(Image(TINY_SCAN, AFFINE), tmp_path / "b/p4_t2.nii")
    assert taken(tmp_path / "b", wanting()) == ["p4_t1.nii", "p4_t2.nii"]  # They may be two visits.


def test_a_2d_model_takes_the_slices_of_its_series(tmp_path):
    found = gathered(export(tmp_path, a=T1, b=FLAIR), Wanted("image", Protocol.of("flair")), dims=2)
    assert [case.first_image.parent.name for case in found.cases] == ["b", "b"]


def test_a_stored_model_knows_its_training_files_names_or_else_asks(tmp_path):
    model = shutil.copytree(STORED / "format-6/model", tmp_path / "model")
    study = export(tmp_path / "study", a=T1, b=FLAIR)
    assert "--series" in gathered(study, *wanted_series(read_card(model)), dims=2).failures[0]
    (model / "run").mkdir()
    (model / "run/split.csv").write_text("case,image,split\na,../gone/a_FLAIR.png,train\nb,../gone/b.png,test\n")
    assert len(gathered(study, *wanted_series(read_card(model)), dims=2).cases) == 2


def test_a_nightly_run_keeps_studies_apart(volume_model, tmp_path, cli):
    inbox, out = tmp_path / "inbox", tmp_path / "out"
    model = speckseg.load(volume_model)

    def night():
        done = speckseg.predict(model, inbox, out, series="flair", resume=True)
        assert not done.failures
        return {name: path.stat().st_mtime_ns for name, path in done.masks.items()}

    def arrive(folder, patient):
        export(inbox / folder, patient, a=T1, b={"SeriesDescription": "FLAIR", "scan": volume(patient)[0]})

    inbox.mkdir()
    assert cli("predict", volume_model, inbox, "-o", out).status == 0
    arrive("ST1", 1)
    first = night()
    arrive("ST0", 2)
    assert night().items() > first.items()
    shutil.rmtree(inbox)
    arrive("ST1", 3)
    (third,) = night()
    assert third.startswith("ST1_b_")
    assert sorted(path.name for path in out.rglob("*.gz")) == ["ST0_b.nii.gz", "ST1_b.nii.gz", f"{third}.nii.gz"]
    assert SECRET not in (out / "predictions.json").read_text()


def test_a_trained_model_knows_its_contrast_and_picks_from_a_study(volume_model, tmp_path):
    model = speckseg.load(volume_model)
    card = model.card.model_copy(update={"protocols": (Protocol.of("flair"),)})
    model.card = card
    assert model.predict(export(tmp_path, a=T1, b=FLAIR | {"scan": volume(0)[0]})).sources == (tmp_path / "b",)
    measures = [contrast_measures(Image(volume(seed)[0], AFFINE))[0] for seed in range(4)]
    known = card.training_range.model_copy(update={"appearances": (Appearance.of(measures),)})
    assert not doubts(Image(volume(9)[0], AFFINE), card.plan, known)
    assert "contrast is unlike" in doubts(Image(head("T2"), AFFINE), card.plan, known)[0]


def test_a_series_that_arrives_in_parts_is_predicted_again(volume_model, tmp_path):
    datasets = slices(volume(0)[0])
    for prefix, part in (("A", datasets[:10]), ("B", datasets[10:])):
        done = speckseg.predict(volume_model, write_series(tmp_path / "scan", part, prefix), tmp_path / "out")
    assert speckseg.read_image(done.masks["scan"]).array.shape[2] == len(datasets)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [(["flair"], "CHANNEL=TEXT"), (["t3=a"], "Unknown channel"), (["t1=a", "T1=b"], "one description")],
)
def test_series_must_name_a_channel_if_there_are_several(volume_model, texts, cause):
    card = read_card(volume_model).model_copy(update={"channels": ("t1", "t2"), "protocols": ()})
    with pytest.raises(InputError, match=cause):
        wanted_series(card, texts)
