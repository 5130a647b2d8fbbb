import numpy as np
import pytest
from samples import AFFINE, dice, picture, save, volume

from speckseg.core.image import Image
from speckseg.data.audit.dataset import audit_dataset
from speckseg.studies.rivals.forest import fit_forest


@pytest.fixture(autouse=True)
def few_voxels(monkeypatch):
    for kind in ("LESION", "RIM", "OTHER"):
        monkeypatch.setattr(f"speckseg.studies.rivals.voxel_sample._{kind}_VOXELS", 1000)


def rough_disc(seed):
    """It is as bright as its surround, so no threshold finds it."""
    mask = picture(seed)[1]
    noise = np.random.default_rng(seed).normal(size=mask.shape)
    return (128 + noise * np.where(mask, 30, 5)).clip(0, 255).astype(np.uint8), mask


def test_the_forest_finds_a_texture(tmp_path):
    for seed in range(6):
        image, mask = rough_disc(seed)
        save(tmp_path / f"images/{seed}.png", image)
        save(tmp_path / f"masks/{seed}.png", mask * np.uint8(255))
    forest = fit_forest(audit_dataset(tmp_path, None, None, [], None), seed=0)
    image, mask = rough_disc(99)
    assert dice(forest.segment(Image(image))[0][0] == 1, mask) > 0.75


def test_the_forest_tells_classes_apart_on_another_scale_of_intensities(volumes):
    forest = fit_forest(audit_dataset(volumes, None, None, [], None), seed=0)
    array, mask = volume(99)
    image = Image(array * 10, AFFINE)
    classes = image.like(forest.segment(image)[0]).array
    assert min(dice(classes == 1, mask == 1), dice(classes == 2, mask == 4)) > 0.85
