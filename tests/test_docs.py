"""Run the manual's commands and Python examples, on tiny data and for a step or two."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
from dicom_samples import box, identity, rtstruct, save, slices, write_series
from public_layouts import write_polyp
from samples import TINY, volume, write_clip, write_frames, write_volumes

import speckseg
from speckseg.cli.root import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs/walkthrough.md"
BRIEF = ["--steps", "1", "--encoder", "test_resnet", "--no-pretrained", "--config", "tiny.toml"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(found[1], comments=True) for line in lines if (found := re.search(r"\bspeckseg (.*)", line))]


@pytest.fixture
def desk(tmp_path, monkeypatch, frame_model):
    """The files that the pages name."""
    monkeypatch.chdir(tmp_path)
    for name in ("scans", "new", "DATA", "TRUTH"):
        write_frames(tmp_path / name, 6)
    shutil.copytree(tmp_path / "new/images", "INPUT...")
    shutil.copytree(tmp_path / "new/masks", "PREDICTIONS")
    write_polyp(tmp_path / "polyp")
    write_clip(tmp_path / "clip.mp4", [0, 40])
    for number, name in enumerate(("GTV", "GTV1")):
        series = slices(volume(number)[0], **identity(number))
        save(rtstruct({name: [box(3, 9, 4)]}, series), write_series(tmp_path / f"export/{number}", series) / "rs.dcm")
    write_series(tmp_path / "new-patients/a", series)
    Path("tiny.toml").write_text("patch = [32, 32]\nbatch_size = 2")
    Path("mynet.py").write_text(blocks(ROOT / "docs/networks.md", "python")[-1])
    Path("STUDY.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[0].replace("tumour=2", "tumour=255"))
    yield tmp_path
    sys.modules.pop("mynet", None)


def shortened(words):
    """The command with tiny settings in place of its budget."""
    words = [word for last, word in zip(["", *words], words, strict=False) if "--budget" not in (last, word)]
    if words[0] == "benchmark":
        first_row = "Mine" if "STUDY.toml" in words else "CaraNet"
        return [*words, *BRIEF, "--row", first_row, "--seed", "0", "--fold", "0"]
    if words[0] == "train":
        return [*words, *(BRIEF[:2] if {"--network", "--from"} & set(words) else BRIEF)]
    return words


def parse(words):
    """Fail unless the command and its options exist."""
    typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page != WALKTHROUGH], ids=lambda page: page.stem
)
def test_the_commands_run(page, desk, cli, frame_model):
    for words in commands(page):
        parse(words)
        if page.stem == "results" or words[0] == "fetch" or "hippocampus" in words:  # They need the real data.
            continue
        if words[0] == "label":  # It serves until it is interrupted, and has its own tests.
            continue
        if words[0] in ("predict", "export") and not Path(words[1]).exists():
            shutil.copytree(frame_model, words[1])
        if words[0] == "train" and "--resume" not in words:
            shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        if words[0] == "predict":
            shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        if words[0] == "compare":
            for name in words[1:3]:
                shutil.copytree("DIR", name)
        done = cli(*shortened(words))
        assert done.status == 0, (words, done.err)


def test_the_walkthrough_runs_in_order_and_writes_the_files_that_it_names(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    demo, *steps = commands(WALKTHROUGH)
    assert demo == ["demo"]  # It takes minutes and has its own test, so tiny scans in its layout stand in.
    data = Path("speckseg-demo/data")
    write_volumes(data / "train", 8)
    for path in data.glob("train/*/secret0[67].nii.gz"):
        (folder := data / "test" / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    for words in steps:
        done = cli(*words, *(["--steps", "1"] if words[0] == "train" else []))
        assert done.status == 0, (words, done.err)
    named = re.findall(r"`((?:audit|model|predictions|evaluation)/[^`]*)`", WALKTHROUGH.read_text())
    assert named
    assert [name for name in named if not Path(name).exists()] == []
    (table,) = blocks(WALKTHROUGH, "csv")
    assert table.splitlines()[0] == Path("predictions/lesions.csv").read_text(encoding="utf-8-sig").splitlines()[0]


def test_the_python_examples_and_settings_work(desk, monkeypatch, volume_model, volumes):
    train = speckseg.train
    monkeypatch.setitem(vars(speckseg), "train", lambda data, output, budget: train(data, output, steps=1, **TINY))
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    whole_set, one_case, outlining = blocks(ROOT / "docs/python.md", "python")
    exec(whole_set, names := {})
    assert names["scores"]["cases"] == 6
    shutil.copytree(volume_model, "model", dirs_exist_ok=True)
    shutil.copy(volumes / "images/secret00.nii.gz", "scan.nii.gz")
    exec(one_case, names)
    assert speckseg.read_image("scan_mask.nii.gz").array.any()
    exec(outlining, names)
    assert names["better"].mask[14, 12, 8]
    exec(blocks(ROOT / "docs/networks.md", "python")[0], names)
    assert names["logits"].shape == (1, 1, 100, 130)
    for page, key, value in (("training", "view", "tiles"), ("networks", "loss", "structure-plain-ce")):
        Path("plan.toml").write_text(blocks(ROOT / f"docs/{page}.md", "toml")[0])
        assert speckseg.inspect("scans", config="plan.toml")["plan"][key] == value


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


@pytest.mark.parametrize("image", sorted((ROOT / "docs").glob("*.png")), ids=lambda image: image.stem)
def test_images_are_small_and_shown(image):
    assert image.stat().st_size < 200_000
    assert any(f"{image.name})" in page.read_text() for page in PAGES)
