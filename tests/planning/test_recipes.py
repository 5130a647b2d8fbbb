from types import SimpleNamespace

import pytest
import torch
from samples import TINY

import speckseg
from speckseg import InputError
from speckseg.config.plan import Plan
from speckseg.model.runtimes.torch_runtime import TorchRuntime
from speckseg.networks.registry import NETWORKS
from speckseg.training.optimisers.learning_rate import rate_factor


def plan_of(data, **options):
    return SimpleNamespace(**Plan.model_validate(speckseg.inspect(data, **options)["plan"]).model_dump())


def test_the_two_papers_values(pictures, volumes):
    cfanet, caranet = (
        plan_of(volumes, network="cfanet", recipe="paper"),
        plan_of(pictures, network="caranet", recipe="paper"),
    )
    assert (cfanet.view, cfanet.patch, cfanet.slab_offsets, cfanet.loss) == ("slices", (1, 512, 512), (0,), "soft-dice")
    assert (cfanet.optimiser, cfanet.encoder_learning_rate, cfanet.batch_size, cfanet.epochs) == ("adam", 0.01, 8, 150)
    assert [rate_factor(share, cfanet) for share in (0, 0.005, 0.5)] == pytest.approx([1, 1, 0.95**75])
    assert (caranet.patch, caranet.scales, caranet.clip_value) == ((1, 352, 352), (0.75, 1, 1.25), 0.5)
    assert (caranet.learning_rate, caranet.batch_size, rate_factor(0.9, caranet)) == (1e-4, 6, 1)
    assert plan_of(volumes, network="caranet", recipe="paper").patch == (1, 256, 256)


def test_every_baseline_has_a_recipe_and_settings_win_over_it(pictures):
    for name in NETWORKS.keys() - {"speck"}:
        assert plan_of(pictures, network=name, recipe="paper", config={"batch_size": 3}).batch_size == 3
    with pytest.raises(InputError, match="no paper"):
        plan_of(pictures, recipe="paper")
    with pytest.raises(InputError, match="Did you mean 'cfanet'"):
        plan_of(pictures, recipe="cfnet")


def test_caranets_recipe_takes_three_sizes_a_batch_for_its_epochs(pictures, tmp_path, monkeypatch):
    sides, forward = [], TorchRuntime.forward

    def noting(runtime, patches, *wrapper):
        sides.extend(patches.shape[-1:] * runtime.network.training)
        return forward(runtime, patches, *wrapper)

    monkeypatch.setattr(TorchRuntime, "forward", noting)
    config = {"epochs": 1, "patch": [128, 128]}
    assert speckseg.train(pictures, tmp_path, network="caranet", recipe="paper", config=config, **TINY).card.steps == 3
    assert sides == [96, 128, 160] * 3


@pytest.mark.parametrize("recipe", ["resunet-mod", "transunet", "ds-transunet"])
def test_each_optimiser_and_schedule_moves_the_weights(pictures, tmp_path, recipe):
    from safetensors.torch import load_file

    config = {"patch": [64, 64], "batch_size": 2}
    speckseg.train(pictures, tmp_path, recipe=recipe, steps=2, config=config, **TINY)
    bias = load_file(tmp_path / "weights.safetensors")["head.bias"]
    assert 0 < torch.abs(bias + 3).item() < 0.5
