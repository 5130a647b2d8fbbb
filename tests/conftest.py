import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from samples import TINY, write_frames, write_volumes

import speckseg
from speckseg.cli.main import main

UNCHARTED_PACKAGES = {"core", "detection", "model", "networks", "studies", "training"}

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("thorough", deadline=None, max_examples=400, database=None)
settings.load_profile(os.environ.get("SPECKSEG_PROFILE", "seeded"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SPECKSEG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def undrawn_charts(request, monkeypatch):
    """Drawing takes a quarter of a tiny training's time, and the tests of other packages look at the pages."""
    if UNCHARTED_PACKAGES & set(request.path.relative_to(Path(__file__).parent).parts):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        monkeypatch.setattr("matplotlib.figure.Figure.findobj", lambda *_: [])


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("SPECKSEG_DATA", "absent"))
    if not (folder / "formats").is_dir():
        pytest.skip("SPECKSEG_DATA does not point to the real data")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["speckseg", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Give it a name and a function that fills a folder. The workers of a parallel run share the result."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                (root / name).mkdir(exist_ok=True)
                fill(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return made


@pytest.fixture(scope="session")
def pictures(once):
    return once("pictures", lambda folder: write_frames(folder, 20))


@pytest.fixture(scope="session")
def frame_model(pictures, once):
    config = {"batch_size": 12}
    return once("frame_model", lambda folder: speckseg.train(pictures, folder, steps=120, config=config, **TINY))


@pytest.fixture(scope="session")
def volumes(once):
    return once("volumes", lambda folder: write_volumes(folder, 10))


@pytest.fixture(scope="session")
def volume_model(volumes, once):
    return once("volume_model", lambda folder: speckseg.train(volumes, folder, steps=100, config={"batch_size": 2}))
