import numpy as np
import pytest
import torch
from intensity_samples import audit_of, scans, z_map
from samples import TINY

from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.torch_runtime import build_network
from speckseg.model.saving import _export
from speckseg.planning.planner import make_plan


@pytest.mark.parametrize("settings", [{"view": "patches"}, TINY])
def test_it_starts_as_the_threshold_and_never_erases_that_in_prediction(tmp_path, settings):
    plan = make_plan(audit_of(scans(z_map, 12)).fingerprint, settings, 1)
    config = plan.preprocessing
    ((low, high),) = config.windows
    values = np.random.default_rng(0).choice([-3.5, -1.0, 1.0], (1, config.network_channels, *config.network_sides))
    image = ((values - (low + high) / 2) / ((high - low) / 4)).astype(np.float32)
    below = values[:, [config.network_channels // 2]] < -2
    torch.manual_seed(0)
    network = build_network(plan, 1, pretrained=False)
    assert np.mean((network(torch.from_numpy(image)) > 0).numpy() == below) > 0.95

    torch.nn.init.constant_(network.head.bias, -50)
    assert network(torch.from_numpy(image)).max() < 0
    _export(network.eval(), image.shape[1:], tmp_path / "network.onnx")
    assert np.array_equal(OnnxRuntime(tmp_path / "network.onnx")(image) > 0, below)
