import av
import numpy as np
import pytest
from file_samples import RGB, files_limited_to, write_video

from speckseg import read_video


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirror", [None, "hflip", "vflip"])
def test_video_is_turned_and_mirrored(tmp_path, degrees, mirror):
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", 25, width=RGB.shape[1], height=RGB.shape[0], pix_fmt="rgb24")
        stream.set_display_rotation(degrees, **({mirror: True} if mirror else {}))
        for _ in range(2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(RGB, "rgb24")))
        container.mux(stream.encode())
    expected = np.rot90(RGB, degrees // 90)
    expected = np.flip(expected, {None: (), "hflip": 1, "vflip": 0}[mirror])
    assert [np.array_equal(frame.pixels, expected) for frame in read_video(tmp_path / "a.mov")] == [True, True]


def test_a_full_disk_stops_a_video(tmp_path):
    write_video(tmp_path / "a.mp4")
    for limit in (0, (tmp_path / "a.mp4").stat().st_size - 1):
        with pytest.raises(OSError, match="too large"), files_limited_to(limit):
            write_video(tmp_path / "b.mp4")
