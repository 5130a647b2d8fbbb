import os
from collections import Counter

import numpy as np
import pytest
import tifffile
from samples import AFFINE, save, write_frames

import speckseg
from speckseg import Image, InputError
from speckseg.data.masks import values
from speckseg.data.masks.store import MaskStore
from speckseg.io.files import files_behind, read_image, write_image

LABELS = np.pad(np.arange(6, dtype=np.uint8).reshape(1, 2, 3).repeat(4, axis=0), 3)


@pytest.fixture
def decodes(monkeypatch):
    counts = Counter()

    def counted(path, **options):
        counts[path] += 1
        return read_image(path, **options)

    monkeypatch.setattr(values, "read_image", counted)
    return counts


@pytest.fixture
def store():
    return MaskStore(max_bytes=2**20)


def test_inspect_and_evaluate_decode_each_mask_once(tmp_path, decodes):
    data = write_frames(tmp_path / "data", 6)
    speckseg.inspect(data, config={"patch": [32, 32]})
    assert decodes == dict.fromkeys((data / "masks").iterdir(), 1)
    decodes.clear()
    speckseg.evaluate(write_frames(tmp_path / "a", 6) / "masks", write_frames(tmp_path / "b", 6))
    assert list(decodes.values()) == [1] * 12


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("ending", [".tif", ".nii.gz", ".nrrd", ".mhd"])
def test_a_stored_mask_equals_a_decoded_one(tmp_path, store, decodes, ending, dtype):
    path = tmp_path / f"a{ending}"
    write_image(Image(LABELS.astype(dtype), np.eye(4) if ending == ".tif" else AFFINE), path)
    decoded = store.read(path)
    store.read(path).image.array[:] = 9
    stored = store.read(path)
    assert decodes[path] == 1
    np.testing.assert_array_equal(stored.image.array, decoded.image.array, strict=True)
    assert np.array_equal(stored.image.affine, decoded.image.affine)
    assert (stored.values, stored.voxels, stored.level) == (decoded.values, decoded.voxels, decoded.level)


def test_a_mask_rewritten_with_its_size_and_times_is_read_again(tmp_path, store):
    path = save(tmp_path / "a.bmp", LABELS[4])
    before = path.stat()
    store.read(path)
    path.write_bytes(save(tmp_path / "b.bmp", LABELS[0]).read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert store.read(path).values == ()
    path.unlink()
    with pytest.raises(InputError, match="no such file"):
        store.read(path)


def test_a_changed_data_file_is_noticed(tmp_path, store):
    write_image(Image(LABELS, AFFINE), tmp_path / "a.nhdr")
    write_image(Image(LABELS * 0, AFFINE), tmp_path / "b.nhdr")
    assert store.read(tmp_path / "a.nhdr").values
    files_behind(tmp_path / "b.nhdr")[1].replace(files_behind(tmp_path / "a.nhdr")[1])
    assert store.read(tmp_path / "a.nhdr").values == ()


def test_a_new_spacing_file_is_noticed(tmp_path, store):
    tifffile.imwrite(tmp_path / "a.tif", LABELS[4])
    assert store.read(tmp_path / "a.tif").image.pixel_size_mm is None
    (tmp_path / "a.json").write_text('{"spacing": [2, 3]}')
    assert store.read(tmp_path / "a.tif").image.pixel_size_mm == (2, 3)


def test_a_mask_that_changes_while_it_is_read_is_not_stored(tmp_path, store, monkeypatch):
    path = save(tmp_path / "a.png", LABELS[4])
    with monkeypatch.context() as patch:
        patch.setattr(values, "read_image", lambda path, **options: read_image(save(path, LABELS[0]), **options))
        store.read(path)
    assert store.read(save(path, LABELS[4])).values


def test_the_longest_unused_masks_make_room(tmp_path, decodes):
    store = MaskStore(max_bytes=20_000)
    paths = [save(tmp_path / f"{number}.png", LABELS[4]) for number in range(20)]
    for path in paths:
        store.read(paths[0])
        store.read(path)
        assert 0 < store.size_bytes <= 20_000
    store.read(paths[1])
    assert (decodes[paths[0]], decodes[paths[1]]) == (1, 2)
