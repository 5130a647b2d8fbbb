import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from samples import TINY, write_frames, write_volumes

import speckseg
from speckseg.cli.main import main

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("thorough", deadline=None, max_examples=400, database=None)
settings.load_profile(os.environ.get("SPECKSEG_PROFILE", "seeded"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SPECKSEG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("SPECKSEG_DATA", "absent"))
    if not (folder / "formats").is_dir():
        pytest.skip("SPECKSEG_DATA does not point to the real data")
    return folder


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
def pictures(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("pictures"), 20)


@pytest.fixture(scope="session")
def frame_model(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frame_model")
    speckseg.train(pictures, folder, steps=120, config={"batch_size": 12}, **TINY)
    return folder


@pytest.fixture(scope="session")
def volumes(tmp_path_factory):
    return write_volumes(tmp_path_factory.mktemp("volumes"), 10)


@pytest.fixture(scope="session")
def volume_model(volumes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("volume_model")
    speckseg.train(volumes, folder, steps=100, config={"batch_size": 2})
    return folder
