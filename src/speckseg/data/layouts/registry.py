"""The layouts that have rules of their own. Any other folder is paired by name and content."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from speckseg.data.cases import Dataset
from speckseg.data.layouts import adam, bids, luna16, monai_label, voc

type Layout = Callable[[Path, Sequence[Path], Collection[str]], Dataset | None]
"""From a folder, its image files and the channels that are asked for, to its cases. None for another layout."""

LAYOUTS: tuple[Layout, ...] = (adam.read, luna16.read, monai_label.read, voc.read, bids.read)
