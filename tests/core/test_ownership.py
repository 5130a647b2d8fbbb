"""Every command replaces only what speckseg wrote, is unchanged since, and came from the same source."""

import csv
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from dicom_samples import identity, slices, write_series
from hypothesis import given
from hypothesis import strategies as st
from samples import STORED, TINY, picture, save, volume, write_clip, write_frames

import speckseg
from speckseg import InputError
from speckseg.core.ownership import RECORD_FILE, OutputFolder
from speckseg.inference.manifest import read_manifest


@pytest.fixture(scope="module")
def model(frame_model):
    return speckseg.load(frame_model)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_frames(Path("scans"), 3)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def correct(path):
    mask = speckseg.read_image(path).array.copy()
    mask[30:34, 1:5] = 255
    return save(Path(path), mask).read_bytes()


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "edit", "delete", "forced"]), st.integers(0, 2)), max_size=8))
def test_the_rule_holds_through_any_history(tmp_path_factory, steps):
    folder, owner = tmp_path_factory.mktemp("folder"), None
    path = folder / "file"
    for action, content in steps:
        if action == "delete":
            path.unlink(missing_ok=True)
            owner = None
        elif action == "edit":
            path.write_text(f"mine {content}")
            owner = "user"
        else:
            before, text = contents(folder), f"{action} {content}"
            try:
                with OutputFolder(folder, overwrite=action == "forced").staged(action) as scratch:
                    (scratch / "file").write_text(text)
            except InputError:
                assert owner not in (None, action)
                assert action != "forced"
                assert contents(folder) == before
            else:
                assert owner in (None, action) or action == "forced"
                assert path.read_text() == text
                owner = action


def run_evaluate(other, **options):
    speckseg.evaluate(other, "scans", "out", **options)


def run_inspect(other, **options):
    speckseg.inspect(f"{other}-scans", "out", **options)


def run_compare(other, **options):
    for name in ("first", other):
        speckseg.evaluate("scans/masks", "scans", f"{name}-scores")
    speckseg.compare(["first-scores", f"{other}-scores"], "out", **options)


def run_export(other, **options):
    speckseg.export(STORED / {"one": "format-1", "two": "format-4"}[other] / "model", "out", **options)


@pytest.mark.parametrize(
    ("run", "name"),
    [
        (run_evaluate, "sources.json"),
        (run_inspect, "report.html"),
        (run_compare, "comparison.tex"),
        (run_export, "processing.json"),
    ],
)
def test_a_command_keeps_foreign_changed_and_other_inputs_files(desk, monkeypatch, run, name):
    monkeypatch.setattr("speckseg.api.export._difference", lambda *_: 0)
    for other in ("one", "two"):
        shutil.copytree("scans/masks", other)
        shutil.copytree("scans", f"{other}-scans")

    def assert_refused(other, cause):
        before = contents("out")
        with pytest.raises(InputError, match=f"(?s){cause}.*--overwrite"):
            run(other)
        assert contents("out") == before

    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert_refused("one", "no record")
    run("one", overwrite=True)
    run("one")
    assert_refused("two", "another input")
    Path("out", name).write_text("mine")
    assert_refused("one", "has been changed")


@pytest.mark.parametrize("name", ["report.html", "lesions.csv", "secret00.png", "probabilities/secret00.png"])
def test_predict_does_not_start_over_a_users_file(desk, model, name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    with pytest.raises(InputError, match="no record"):
        speckseg.predict(model, "scans", "out", report=True)
    assert contents("out") == {Path("out", name): b"mine"}


@pytest.mark.parametrize("resume", [False, True])
def test_a_corrected_mask_stays_while_new_cases_are_added(desk, model, resume):
    speckseg.predict(model, "scans/images", "out", probabilities=True)
    corrected = correct("out/secret00.png")
    save(Path("scans/images/new.png"), picture(9)[0])
    done = speckseg.predict(model, "scans/images", "out", probabilities=True, resume=resume)
    assert Path("out/secret00.png").read_bytes() == corrected
    assert "new" in done.masks
    assert ["has been changed" in failure for failure in done.failures] == ([] if resume else [True])
    assert any("have been changed since" in note for note in speckseg.evaluate("out", "scans/masks")["notes"])
    assert not speckseg.predict(model, "scans/images", "out", overwrite=True).failures
    assert Path("out/secret00.png").read_bytes() != corrected


def test_a_table_with_a_users_notes_stays(desk, model):
    speckseg.predict(model, "scans", "out")
    with Path("out/lesions.csv").open("a") as table:
        table.write("checked on Monday\n")
    with pytest.raises(InputError, match=r"lesions\.csv: it has been changed"):
        speckseg.predict(model, "scans", "out")


def test_a_new_patient_in_the_last_ones_place_does_not_replace_their_result(desk, model, cli, frame_model):
    inbox = save(Path("inbox/scan.png"), picture(1)[0])
    speckseg.predict(model, inbox, "out", probabilities=True)
    first = contents("out")
    save(inbox, picture(2)[0])
    refused = cli("predict", frame_model, inbox, "-o", "out")
    assert (refused.status, "another input" in refused.err) == (2, True)
    assert contents("out") == first
    speckseg.predict(model, inbox, "out", resume=True)
    (earlier,) = Path("out/superseded").iterdir()
    for name in ("scan.png", "probabilities/scan.png", "lesions.csv"):
        assert (earlier / name).read_bytes() == first[Path("out", name)]
    assert np.array_equal(speckseg.read_image("out/scan.png").array, model.predict(inbox).mask)


def test_an_input_that_has_moved_is_the_same_source(desk, model):
    speckseg.predict(model, "scans", "out")
    Path("scans").rename("moved")
    assert not speckseg.predict(model, "moved", "out").failures


def rewrite_keeping_times(path, write):
    before = path.stat(), path.parent.stat()
    write()
    for place, state in zip((path, path.parent), before, strict=True):
        os.utime(place, ns=(state.st_atime_ns, state.st_mtime_ns))


@pytest.mark.parametrize("kind", ["series", "mhd"])
def test_resume_notices_voxels_that_were_rewritten_in_place(desk, volume_model, kind):
    def write(seed, folder):
        if kind == "series":
            write_series(Path(folder, "a"), slices(volume(seed)[0], **identity(0)))
        else:
            Path(folder).mkdir()
            SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume(seed)[0].T), f"{folder}/a.mhd")

    write(1, "in")
    write(2, "other")
    speckseg.predict(volume_model, "in", "out")
    for path, content in contents("other").items():
        if path.suffix != ".mhd":
            target = "in" / path.relative_to("other")
            rewrite_keeping_times(target, lambda target=target, content=content: target.write_bytes(content))
    speckseg.predict(volume_model, "in", "out", resume=True)
    speckseg.predict(volume_model, "other", "fresh")
    assert Path("out/lesions.csv").read_text() == Path("fresh/lesions.csv").read_text()


def test_a_video_keeps_notes_and_corrected_frames_and_drops_its_own_stale_ones(desk, model):
    clip = write_clip(Path("clip.mp4"), [0, 40])
    speckseg.predict(model, clip, "out", probabilities=True)
    Path("out/clip/notes.txt").write_text("mine")
    speckseg.predict(model, clip, "out")
    assert Path("out/clip/notes.txt").read_text() == "mine"
    assert not list(Path("out/clip").glob("probabilities/*"))
    corrected = correct("out/clip/masks/000001.png")
    with pytest.raises(InputError, match="has been changed"):
        speckseg.predict(model, clip, "out")
    assert Path("out/clip/masks/000001.png").read_bytes() == corrected


def test_a_folder_of_an_earlier_release_takes_new_cases_and_keeps_its_masks(desk):
    shutil.copytree(STORED / "format-1", "old")
    before = Path("old/predictions/disc.png").read_bytes()
    save(Path("old/data/images/new.png"), picture(3)[0])
    done = speckseg.predict("old/model", "old/data/images", "old/predictions")
    assert (list(done.masks), len(done.failures)) == (["new"], 1)
    assert Path("old/predictions/disc.png").read_bytes() == before
    assert read_manifest(Path("old/predictions")).masks["disc.png"].lesions


@pytest.mark.parametrize("layout", ["masks", "beside", "table", "copied"])
def test_corrected_predictions_are_masks_and_untouched_ones_are_not(desk, model, layout):
    data = write_frames(Path("new"), 5)
    shutil.rmtree("new/masks")
    folder = Path({"masks": "new/masks", "beside": "new/predictions"}.get(layout, "out"))
    speckseg.predict(model, "new/images", folder, probabilities=True)
    if layout == "copied":
        folder = shutil.copytree(folder, Path("new/masks"), ignore=shutil.ignore_patterns(RECORD_FILE))
    if layout == "table":
        rows = [f"images/secret0{number}.png,../out/secret0{number}.png" for number in range(5)]
        (data := Path("new/cases.csv")).write_text("\n".join(["image,mask", *rows]))
    with pytest.raises(InputError, match="nobody has changed"):
        speckseg.inspect(data)
    for number in (0, 1, 3):
        correct(folder / f"secret0{number}.png")
    found = speckseg.inspect(data)
    assert (found["problems"], [pair["case"] for pair in found["pairs"]]) == ([], ["secret00", "secret01", "secret03"])
    assert "2 case(s) are left out" in found["notes"][0]
    scores = speckseg.evaluate(write_frames(Path("other"), 5) / "masks", data)
    assert (scores["cases"], any("2 case(s) are left out" in note for note in scores["notes"])) == (3, True)


@pytest.mark.parametrize("truth", ["out", "out/secret00.png"])
def test_a_prediction_is_no_truth_for_itself(desk, model, truth):
    speckseg.predict(model, "scans", "out")
    with pytest.raises(InputError, match="nobody has changed"):
        speckseg.evaluate(truth, truth)


def test_overwriting_a_model_clears_its_results_and_keeps_a_users_files(desk):
    options = {"steps": 1, "network": "samples:two_layers", "config": {"network_options": {"width": 2}}}
    speckseg.train(write_frames(Path("many"), 6), "model", folds=2, **options)
    mine = Path("model/run/fold-1/run/predictions/notes.txt")
    mine.write_text("mine")
    with pytest.raises(InputError, match="this input would be deleted"):
        speckseg.train("many", "model", start_from="model/run/fold-0", overwrite=True, **options)
    speckseg.train(write_frames(Path("one"), 1), "model", overwrite=True, **options)
    left = {path.relative_to("model/run").as_posix() for path in contents("model/run")}
    assert left == {"call.json", "split.csv", "history.csv", "report.html", "fold-1/run/predictions/notes.txt"}


def test_resuming_a_training_notices_another_seed_and_changed_cases(desk):
    speckseg.train("scans", "model", steps=1, seed=1, **TINY)
    assert speckseg.train("scans", "model", resume=True).card.seed == 1
    with pytest.raises(InputError, match="differs in seed"):
        speckseg.train("scans", "model", seed=0, resume=True)
    save(Path("scans/images/secret00.png"), picture(50)[0])
    with pytest.raises(InputError, match="cases have changed"):
        speckseg.train("scans", "model", resume=True)


@pytest.mark.skipif(os.name != "posix" or os.uname().sysname == "Darwin", reason="Names must be Unicode here.")
def test_a_latin_1_name_passes_through_every_command(desk, cli, monkeypatch):
    # pytest's workers cannot pass on a log that holds such a name.
    monkeypatch.setattr(logging.getLogger("speckseg"), "propagate", False)
    name = os.fsdecode(b"M\xfcller")
    data = write_frames(Path(name), 6)
    for path in list(data.glob("*/*")):
        path.rename(path.with_name(f"{name}-{path.name}"))
    commands = [
        ("inspect", data, "-o", "audit"),
        ("train", data, "-o", f"{name}-model", "--steps", 1, "--encoder", TINY["encoder"], "--no-pretrained"),
        ("train", data, "-o", f"{name}-model", "--resume"),
        ("predict", f"{name}-model", f"{name}-model/run/split.csv", "-o", "out", "--report"),
        ("predict", f"{name}-model", data, "-o", "out", "--resume"),
        ("evaluate", "out", data, "-o", f"{name}-scores"),
        ("compare", f"{name}-scores", f"./{name}-scores/../again", "-o", "comparison"),
    ]
    for command in commands:
        if command[0] == "compare":
            shutil.copytree(f"{name}-scores", "again")
        done = cli(*command)
        assert done.status == 0, (command, done.err)
    assert Path(f"out/{name}-secret00.png").is_file()
    with Path(f"{name}-scores/cases.csv").open(encoding="utf-8") as table:
        assert len(list(csv.DictReader(table))) == 6
