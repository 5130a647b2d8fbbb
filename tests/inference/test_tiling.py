import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, dice, volume

from speckseg import Image, Model, load
from speckseg.detection.operating_point import OperatingPoint
from speckseg.inference.tiling import predict_slices
from speckseg.model.card import read_card
from speckseg.model.runtimes.interface import probabilities_of
from speckseg.model.runtimes.torch_runtime import build_network
from speckseg.model.saving import save_model


class Bright:
    """Finds what is bright, in each of several classes, and counts its work."""

    batch_size, patches = 2, 0

    def __call__(self, patches):
        self.patches += len(patches)
        return (
            np.repeat(np.where(patches > 3, 20, -20), 8, axis=1).astype(np.float32) - np.arange(8)[:, None, None, None]
        )


def test_blank_space_is_skipped_and_no_whole_float_map_is_held_for_each_class(volume_model):
    card, runtime = read_card(volume_model), Bright()
    labels = card.labels.model_copy(update={"classes": card.labels.classes * 4})
    plan = card.plan.with_settings(patch=(16, 32, 32), spacing=(3, 2, 2), tile_growth=1)
    points = (OperatingPoint(),) * 8
    model = Model(card.model_copy(update={"labels": labels, "operating_points": points, "plan": plan}), runtime)
    scan = np.zeros((200, 200, 200), np.int16)
    scan[40:120, 40:120, 20:180] = np.random.default_rng(0).integers(100, 120, (80, 80, 160))
    scan[60:70, 80:90, 50:60] = 900
    tracemalloc.start()
    result = model.predict(Image(scan, AFFINE))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dice(result.mask > 0, scan == 900) > 0.95
    assert peak_bytes < 4 * scan.size
    assert runtime.patches <= 2 * 2 * 7  # The whole scan would take 4 x 4 x 8.


class Identity:
    batch_size = 3

    def __call__(self, patches):
        return patches


@given(st.tuples(*[st.integers(1, 50)] * 3), st.tuples(*[st.integers(4, 16)] * 3), st.sampled_from([1, 2.5, 4]))
def test_tiles_blend_to_the_whole(volume_model, shape, patch, growth):
    plan = read_card(volume_model).plan.with_settings(patch=patch, tile_growth=growth)
    logits = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    logits[:, :, : shape[1] // 2] = logits[:, : shape[0] // 2] = -20
    planes = [
        np.zeros((2, *shape[1:])) if plane is None else plane
        for plane in predict_slices(logits, plan.preprocessing, Identity())
    ]
    assert np.allclose(np.stack(planes, 1), probabilities_of(logits[None])[0], atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "tiles"),
    [((9, 16, 16), [(16, 16, 16)]), ((16, 30, 48), [(16, 32, 48)]), ((16, 16, 60), [(16, 16, 32)] * 2)],
)
def test_tiles_grow_no_further_than_saves_a_tile(volume_model, shape, tiles):
    def runtime(patches):
        seen.extend(patch.shape[1:] for patch in patches)
        return patches

    seen, runtime.batch_size = [], 1
    plan = read_card(volume_model).plan.with_settings(patch=(16, 16, 16), tile_growth=3)
    list(predict_slices(np.random.default_rng(0).random((1, *shape), np.float32), plan.preprocessing, runtime))
    assert seen == tiles


@pytest.mark.parametrize(
    "overrides", [{"view": "slabs", "patch": (1, 32, 32)}, {"view": "patches", "patch": (8, 8, 8)}]
)
def test_a_stored_graph_predicts_grown_tiles_as_torch_does(volume_model, tmp_path, overrides):
    card = read_card(volume_model)
    encoder = "efficientnet_b0.ra_in1k" if overrides["view"] == "slabs" else None
    options = {"coarse_head": False, "detail_head": True}
    settings = {"tile_growth": 3, "close_up": False, "close_up_patch": (1, 32, 32), "spacing": (3, 1, 1)}
    plan = card.plan.with_settings(**overrides, **settings, encoder=encoder, network_options=options)
    save_model(tmp_path, build_network(plan, len(card.labels.classes), False), card.model_copy(update={"plan": plan}))
    image = Image(volume(0)[0], AFFINE)
    exact = load(tmp_path, "cpu", "speck", "float32").predict(image).probabilities
    assert exact.max() > 0.01
    assert np.abs(load(tmp_path, "cpu", precision="float32").predict(image).probabilities - exact).max() < 1e-3
    assert np.abs(load(tmp_path, "cpu").predict(image).probabilities - exact).max() < 0.02
