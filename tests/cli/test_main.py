import subprocess
import sys

import pytest


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "speckseg", "--help"], capture_output=True, text=True
    )
    assert (done.returncode, "predict" in done.stdout) == (0, True)
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", "nowhere"], "nowhere: no such folder or CSV"),
        (["inspect", "DATA", "--network", "cfnet"], "Did you mean 'cfanet'"),
        (["inspect", "DATA", "--fold", "9"], "No case is in fold 9"),
        (["train", "DATA", "-o", "m", "--budget", "1m", "--steps", "5"], "Give one"),
        (["train", "DATA", "-o", "m", "--encoder", "resnet81"], "Unknown encoder"),
        (["train", "DATA", "-o", "m", "--device", "tpu"], "Unknown device"),
        (["predict", "DATA", "DATA", "-o", "p"], "not a model folder"),
        (["evaluate", "DATA", "DATA", "--protocol", "pranett"], "Did you mean 'pranet'"),
        (["compare", "DATA", "other", "-o", "c"], "not an evaluation folder"),
        (["demo", "-o", "DATA"], "holds other files"),
    ],
)
def test_a_fault_is_one_message_and_status_2(cli, pictures, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*(pictures if argument == "DATA" else argument for argument in arguments))
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
