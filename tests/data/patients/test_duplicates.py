import numpy as np

from speckseg.data.patients import duplicates
from speckseg.data.patients.duplicates import Thumbnail, copy_groups


def test_copies_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(duplicates, "_BLOCK", 7)
    details = np.random.default_rng(0).normal(size=(12, 484))
    originals = np.arange(40) % 12
    thumbnails = [Thumbnail(details[number], np.zeros(1), dims=2) for number in originals]
    assert copy_groups(thumbnails, 0.98).tolist() == originals.tolist()
