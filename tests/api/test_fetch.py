import functools
import hashlib
import http.server
import io
import tarfile
import threading

import pytest

import speckseg
from speckseg.api.fetch import OFFERS, Offer


@pytest.fixture
def mirror(volumes, tmp_path, monkeypatch):
    """A local server with a Decathlon archive that also holds litter and members that point outside."""
    (served := tmp_path / "served").mkdir()
    with tarfile.open(served / "Task.tar", "w") as archive:
        for part, name in (("images", "imagesTr"), ("masks", "labelsTr")):
            archive.add(volumes / part, f"Task/{name}")
        for name in ("Task/imagesTr/._secret00.nii.gz", "Task/../../escaped", f"{tmp_path}/absolute"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("Task/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
    monkeypatch.setitem(OFFERS, "lung", Offer("Task.tar", hashlib.md5((served / "Task.tar").read_bytes()).hexdigest()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_it_unpacks_the_data_alone_and_names_the_terms(cli, mirror, tmp_path):
    done = cli("fetch", "Lung", "-o", tmp_path / "lung", "--mirror", mirror)
    assert (done.status, "CC BY-SA 4.0" in done.out, "Antonelli" in done.out) == (0, True, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lung", "served"]
    assert len(list((tmp_path / "lung").rglob("*"))) == 22
    assert speckseg.inspect(tmp_path / "lung")["cases"] == 10
    assert "in use" in cli("fetch", "lung", "-o", tmp_path / "lung", "--mirror", mirror).err


def test_a_damaged_or_missing_download_leaves_nothing(cli, mirror, tmp_path):
    (tmp_path / "served/Task.tar").write_bytes((tmp_path / "served/Task.tar").read_bytes()[:5000])
    for name, cause in (("lung", "damaged"), ("colon", "404"), ("lunk", "Did you mean 'lung'")):
        done = cli("fetch", name, "-o", tmp_path / "data", "--mirror", mirror)
        assert (done.status, cause in done.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["served"]
