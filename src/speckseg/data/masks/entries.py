"""Paths of masks that are no whole file. FILE/@ENTRY goes wherever a mask's path goes, into tables too."""

from pathlib import Path

_MARK = "@"
_HEALTHY = f"{_MARK}healthy"


def healthy_mask(image: Path) -> Path:
    """The path that stands for an empty mask of the image."""
    return image / _HEALTHY


def is_healthy_mask(path: Path) -> bool:
    return path.name == _HEALTHY
