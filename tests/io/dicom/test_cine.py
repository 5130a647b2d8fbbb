import numpy as np
import pytest
from dicom_samples import encapsulated, identity, instance, save, with_pixels
from pydicom import uid
from samples import dice, picture

import speckseg
from speckseg.io.video import read_video, video_writer

FILM, TRUTH = map(np.array, zip(*map(picture, (70, 71, 72)), strict=True))


def cine(frames=FILM, **fields):
    dataset = instance(uid.UltrasoundMultiFrameImageStorage, **identity() | {"Modality": "US"} | fields)
    return with_pixels(dataset, frames, "RGB" if frames.ndim == 4 else "MONOCHROME2")


@pytest.mark.parametrize(
    ("fields", "times_ms"),
    [
        ({"FrameTime": 20}, [0, 20, 40]),
        ({"FrameTimeVector": [0, 10, 35]}, [0, 10, 45]),
        ({"CineRate": 10}, [0, 100, 200]),
    ],
)
def test_frames_come_with_their_times_and_scale(tmp_path, fields, times_ms):
    deep = FILM[..., 0].astype(np.uint16) << 8
    frames = list(read_video(save(cine(deep, PixelSpacing=[0.1, 0.2], **fields), tmp_path / "IM1")))
    assert [1000 * frame.time_s for frame in frames] == pytest.approx(times_ms)
    assert np.array_equal([frame.pixels[..., 2] for frame in frames], FILM[..., 0])
    assert frames[0].pixel_size_mm == (0.1, 0.2)


def test_an_mpeg_stream_in_a_dicom_file(tmp_path):
    with video_writer(tmp_path / "a.mp4") as write:
        for number, pixels in enumerate(FILM):
            write(pixels, number / 25)
    path = save(encapsulated(cine(), uid.MPEG4HP41, (tmp_path / "a.mp4").read_bytes()), tmp_path / "a.dcm")
    assert np.array_equal(*([frame.pixels for frame in read_video(one)] for one in (path, tmp_path / "a.mp4")))


def test_a_2d_model_takes_a_cine_as_a_video_and_a_still_as_an_image(frame_model, tmp_path):
    save(cine(FrameTime=40), tmp_path / "in/1.2.3")
    save(with_pixels(instance(uid.UltrasoundImageStorage, Modality="US"), FILM[0], "RGB"), tmp_path / "in/still.dcm")
    done = speckseg.predict(frame_model, tmp_path / "in", tmp_path / "out")
    assert (list(done.masks), list(done.videos), done.failures, done.passed_over) == (["still"], ["1.2.3"], [], {})
    assert dice(speckseg.read_image(tmp_path / "out/1.2.3/masks/000002.png").array > 0, TRUTH[2]) > 0.7
