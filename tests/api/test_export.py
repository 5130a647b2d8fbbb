import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from samples import ROOT, picture, save

import speckseg
from speckseg import InputError


def test_the_documented_script_gives_predicts_mask(cli, frame_model, tmp_path):
    assert cli("export", frame_model, "-o", tmp_path).status == 0
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)[1]
    source, target = save(tmp_path / "small.png", picture(0, radii=(5, 5.5))[0]), tmp_path / "mask.png"
    subprocess.run(
        [sys.executable, "-c", script, tmp_path, source, target],
        check=True,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
    )
    expected = speckseg.load(frame_model, precision="float32").predict(source).mask
    assert expected.any()
    # The script finds the tissue in a simpler way, which can tip a pixel at the edge.
    differing = np.count_nonzero(speckseg.read_image(target).array != expected)
    assert differing <= 0.05 * np.count_nonzero(expected)


def test_export_describes_a_3d_model_and_refuses_a_graph_of_other_weights(volume_model, volumes, tmp_path):
    described = speckseg.export(volume_model, tmp_path / "out")
    assert (len(described["input"]["shape"]), [entry["value"] for entry in described["classes"]]) == (5, [1, 4])
    assert described["largest_difference_from_torch"] < 1e-4
    speckseg.train(volumes, tmp_path / "other", steps=1)
    shutil.copy(volume_model / "network.onnx", tmp_path / "other")
    with pytest.raises(InputError, match="not the file that this model was saved with"):
        speckseg.export(tmp_path / "other", tmp_path / "out")
