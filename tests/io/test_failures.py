import numpy as np
import pytest
from samples import picture, volume
from samples import save as save_picture

import speckseg
from speckseg import Image, InputError, read_image
from speckseg.io.files import write_image


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "v.tif", "v.nii", "v.nii.gz", "v.nrrd", "v.mha"])
def test_a_truncated_file_is_refused_or_whole(tmp_path, name):
    path = tmp_path / name
    if name.startswith("a") and not name.endswith("tif"):
        save_picture(path, picture(0)[0])
    else:
        write_image(
            Image(picture(0)[0]) if name.startswith("a") else Image(volume(0)[0].view(np.uint16), np.eye(4)), path
        )
    whole, content = speckseg.read_image(path).array, path.read_bytes()
    for share in (0, 0.01, 0.2, 0.5, 0.8, 0.97):
        path.write_bytes(content[: int(share * len(content))])
        try:
            assert np.array_equal(speckseg.read_image(path).array, whole)
        except InputError as error:
            assert name in str(error)


@pytest.mark.parametrize("ending", [".png", ".jpg", ".tif", ".nii.gz", ".nrrd", ".mha"])
def test_a_damaged_file_is_named(tmp_path, ending):
    (tmp_path / f"bad{ending}").write_bytes(b"no image")
    with pytest.raises(InputError, match=r"bad\..*cannot be read"):
        read_image(tmp_path / f"bad{ending}")
