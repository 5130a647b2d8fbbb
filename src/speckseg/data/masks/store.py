"""Decoded masks in compact form, since a command surveys, measures and scores each mask in separate passes."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np

from speckseg.core.storage import file_digest
from speckseg.data.masks.values import Mask, read_mask
from speckseg.io.files import files_behind

_MAX_FILE_BYTES = 2**22  # A larger file is uncompressed or noisy, so hashing and packing it would save nothing.
_ENTRY_BYTES = 3000
_BYTES_A_VALUE = 120


@dataclass(frozen=True, eq=False)
class _PackedMask:
    blank: Mask
    """The mask, with an array of the right shape and type that takes no memory."""
    compressed: bytes
    is_transposed: bool
    """Whether the first axis runs fastest in memory, as in NIfTI. Keeping that order saves two slow copies."""

    @classmethod
    def of(cls, mask: Mask) -> _PackedMask:
        array = mask.image.array
        is_transposed = array.flags.f_contiguous
        voxels = np.ascontiguousarray(array.T if is_transposed else array)
        compressed = bytes(imagecodecs.zstd_encode(voxels.ravel().view(np.uint8), level=1))
        blank = np.broadcast_to(np.zeros((), array.dtype), array.shape)
        return cls(replace(mask, image=replace(mask.image, array=blank)), compressed, is_transposed)

    @property
    def size_bytes(self) -> int:
        return len(self.compressed) + _ENTRY_BYTES + _BYTES_A_VALUE * len(self.blank.values)

    def unpacked(self) -> Mask:
        image = self.blank.image
        voxels = np.empty(image.array.size, image.array.dtype)
        imagecodecs.zstd_decode(self.compressed, out=voxels.view(np.uint8))
        array = voxels.reshape(image.array.shape, order="F" if self.is_transposed else "C")
        return replace(self.blank, image=replace(image, array=array))


type _Key = tuple[Path, tuple[str, ...]]


class MaskStore:
    """Decodes a mask once while its files keep their content. Beyond `max_bytes`, the longest unused masks go."""

    def __init__(self, max_bytes: int) -> None:
        self.size_bytes = 0
        self._max_bytes = max_bytes
        self._masks: OrderedDict[_Key, _PackedMask] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, path: Path) -> Mask:
        """As `read_mask`. Each caller gets an array that no other shares."""
        key = _key(path)
        if key is None:
            return read_mask(path)
        with self._lock:
            packed = self._masks.get(key)
            if packed:
                self._masks.move_to_end(key)
        if packed:
            return packed.unpacked()
        mask = read_mask(path)
        if _key(path) == key:  # Otherwise it changed while it was read.
            self._add(key, _PackedMask.of(mask))
        return mask

    def _add(self, key: _Key, packed: _PackedMask) -> None:
        with self._lock:
            if key in self._masks or packed.size_bytes > self._max_bytes:
                return
            self._masks[key] = packed
            self.size_bytes += packed.size_bytes
            while self.size_bytes > self._max_bytes:
                _, oldest = self._masks.popitem(last=False)
                self.size_bytes -= oldest.size_bytes


def _key(path: Path) -> _Key | None:
    """It goes by content, since a rewritten file can keep its size and times. None for a mask that is not stored."""
    if not path.is_file():
        return None
    try:
        files = files_behind(path)
        if sum(file.stat().st_size for file in files) > _MAX_FILE_BYTES:
            return None
        return path, tuple(map(file_digest, files))
    except OSError:  # Reading the mask will name the cause.
        return None


MASK_STORE = MaskStore(max_bytes=2**26)
