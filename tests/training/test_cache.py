import shutil
from dataclasses import replace

import numpy as np
import pytest
from samples import ball
from training_samples import batches_for

import speckseg
from speckseg.io.files import write_image
from speckseg.training.cache import _spread_points


@pytest.mark.parametrize("damage", ["cut", "zeroed", "deleted"])
@pytest.mark.parametrize("part", ["image.npy", "classes.npy", "index.safetensors"])
def test_a_damaged_cache_entry_is_made_again(volumes, tmp_path, monkeypatch, part, damage):
    monkeypatch.setenv("SPECKSEG_CACHE", str(tmp_path))
    expected = batches_for(volumes)[0].batch(0)
    for path in tmp_path.rglob(f"*.{part}"):
        content = path.read_bytes()
        half = content[: len(content) // 2]
        path.unlink()
        if damage != "deleted":
            path.write_bytes(half.ljust(len(content), b"\0") if damage == "zeroed" else half)
    batch = batches_for(volumes)[0].batch(0)
    assert np.array_equal(batch.images, expected.images)
    assert np.array_equal(batch.targets, expected.targets)


def test_the_cache_follows_the_files_content(volumes, tmp_path):
    data = shutil.copytree(volumes, tmp_path / "data")
    before = {case.files[0] for case in batches_for(data)[1]}
    image = speckseg.read_image(data / "masks/secret00.nii.gz")
    write_image(replace(image, array=np.roll(image.array, 1, 0)), data / "masks/secret00.nii.gz")
    after = batches_for(data)[1]
    assert len({case.files[0] for case in after} - before) == 1
    assert isinstance(after[0].open()[0].base, np.memmap)


def test_every_slice_of_a_lesion_is_drawn_alike():
    cone = np.argwhere([ball((41, 41), (20, 20), radius) for radius in range(1, 17)])
    points = _spread_points(cone, np.random.default_rng(0))
    assert set(np.bincount(points[:, 0])) == {len(points) // 16}
    assert set(map(tuple, points)) <= set(map(tuple, cone))
