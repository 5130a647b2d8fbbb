"""Decoders' failures as messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speckseg.core.errors import InputError


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError:
        raise InputError(f"{path}: it does not fit into memory. Crop it, or use a larger machine.") from None
    except Exception as error:  # Each decoder has its own ways to fail on a damaged file.
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1].strip()
        raise InputError(f"{path}: cannot be read ({cause}). Replace it with an intact copy.") from error
