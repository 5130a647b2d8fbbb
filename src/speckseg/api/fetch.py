"""fetch: download an openly licensed data set."""

import hashlib
import http.client
import tarfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from speckseg.api.options import PathLike
from speckseg.core.errors import InputError, first_line, unknown_name
from speckseg.core.progress import progress
from speckseg.core.storage import scratch_folder

_HOME = "https://msd-for-monai.s3-us-west-2.amazonaws.com"
_CHUNK_BYTES = 2**20
_TIMEOUT_S = 60


@dataclass(frozen=True)
class Offer:
    archive: str
    md5: str
    licence: str = "CC BY-SA 4.0"
    citation: str = "Antonelli et al., The Medical Segmentation Decathlon, Nature Communications 13, 4128 (2022)"


OFFERS = {
    "hippocampus": Offer("Task04_Hippocampus.tar", "9d24dba78a72977dbd1d2e110310f31b"),
    "lung": Offer("Task06_Lung.tar", "8afd997733c7fc0432f71255ba4e52dc"),
    "colon": Offer("Task10_Colon.tar", "bad7a188931dc2f6acf72b08eb6202d0"),
}


def fetch(name: str, output: PathLike, *, mirror: str | None = None) -> Offer:
    """Download an openly licensed data set.

    Args:
        name: "hippocampus", "lung" or "colon".
        output: A new or empty folder. The data appear in it only once they are checked and complete.
        mirror: Another address that serves the same archives.

    Returns:
        The archive's name and checksum, with the data set's licence and citation.

    Raises:
        InputError: If the name is unknown, `output` is in use, or the download fails or is damaged.
    """
    if name.lower() not in OFFERS:
        raise unknown_name("data set", name, OFFERS)
    offer = OFFERS[name.lower()]
    folder = Path(output).resolve()
    if folder == Path.cwd() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(f"{output}: it is in use. Choose a new folder.")
    with scratch_folder(folder.parent) as scratch:
        archive = Path(scratch, offer.archive)
        unpacked = Path(scratch, "data")
        address = f"{(mirror or _HOME).rstrip('/')}/{offer.archive}"
        if _download(address, archive) != offer.md5:
            raise InputError(f"{address}: the download is damaged, or not the published file. Try again.")
        with tarfile.open(archive) as members:
            members.extractall(unpacked, filter=_data_file)
        if folder.exists():
            folder.rmdir()
        unpacked.rename(folder)
    return offer


def _download(address: str, path: Path) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("wb") as file, progress("Downloading") as show:
        try:
            with urllib.request.urlopen(address, timeout=_TIMEOUT_S) as response:
                total_bytes = int(response.headers.get("Content-Length") or 0)
                while chunk := response.read(_CHUNK_BYTES):
                    file.write(chunk)
                    digest.update(chunk)
                    show(file.tell() / total_bytes if total_bytes else 0, f"{file.tell() / 1e6:,.0f} MB")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(
                f"{address}: it cannot be downloaded ({first_line(error)}). Try again, or give --mirror."
            ) from error
    return digest.hexdigest()


def _data_file(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
    """Plain files alone, without the top folder. Names that start with a dot cover '..' and macOS's litter."""
    parts = PurePosixPath(member.name).parts
    if not member.isfile() or len(parts) < 2 or parts[0] == "/" or any(part.startswith(".") for part in parts):
        return None
    return tarfile.data_filter(member.replace(name="/".join(parts[1:])), destination)
