import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, dice

from speckseg import Image, Model
from speckseg.detection.operating_point import OperatingPoint
from speckseg.inference.tiling import predict_slices
from speckseg.model.card import read_card
from speckseg.model.runtimes.interface import probabilities_of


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
    plan = card.plan.with_settings(patch=(16, 32, 32), spacing=(3, 2, 2))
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


@given(st.tuples(*[st.integers(1, 30)] * 3), st.tuples(*[st.integers(2, 16)] * 3))
def test_tiles_blend_to_the_whole(volume_model, shape, patch):
    plan = read_card(volume_model).plan.with_settings(patch=patch)
    logits = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    logits[:, :, : shape[1] // 2] = logits[:, : shape[0] // 2] = -20
    planes = [
        np.zeros((2, *shape[1:])) if plane is None else plane
        for plane in predict_slices(logits, plan.preprocessing, Identity())
    ]
    assert np.allclose(np.stack(planes, 1), probabilities_of(logits[None])[0], atol=1e-5)
