import csv

import pytest
from samples import dice, picture, touch, write_clip

import speckseg
from speckseg import InputError
from speckseg.core.ownership import RECORD_FILE


@pytest.mark.parametrize(
    ("name", "codec", "times_ms"),
    [
        ("clip.MP4", "libx264", [0, 33, 70, 200, 233, 300, 340, 500]),
        ("clip.avi", "mpeg4", [0, 40, 80, 200, 240, 280, 320, 360]),
        ("clip.avi", "libx264", range(0, 320, 40)),
    ],
)
def test_a_video_gives_masks_lesions_and_an_overlay_at_its_own_times(cli, frame_model, tmp_path, name, codec, times_ms):
    (tmp_path / "in").mkdir()
    write_clip(tmp_path / "in" / name, times_ms, codec)
    assert cli("predict", frame_model, tmp_path / "in", "-o", tmp_path / "out", "--probabilities").status == 0
    folder = tmp_path / "out/clip"
    frames, lesions = (
        list(csv.DictReader((folder / table).read_text().splitlines())) for table in ("frames.csv", "lesions.csv")
    )
    assert [round(1000 * float(row["time_s"])) for row in frames] == list(times_ms)
    assert [round(1000 * frame.time_s) for frame in speckseg.read_video(folder / "overlay.mp4")] == list(times_ms)
    assert {int(row["frame"]) for row in lesions} - {3} == {0, 1, 2, 4, 5, 6, 7}
    for number in (0, 5, 7):
        assert dice(speckseg.read_image(folder / f"masks/{number:06d}.png").array > 0, picture(number)[1]) > 0.8
    tracks = list(csv.DictReader((folder / "tracks.csv").read_text().splitlines()))
    for track in tracks:
        members = {int(row["frame"]): float(row["confidence"]) for row in lesions if row["track"] == track["track"]}
        assert (int(track["first_frame"]), int(track["last_frame"])) == (min(members), max(members))
        assert members[int(track["best_frame"])] == max(members.values())
    assert sum(int(track["frames"]) for track in tracks) == len(lesions)
    best_frames = {int(path.stem) for path in (folder / "best-frames").iterdir()}
    assert best_frames == {int(track["best_frame"]) for track in tracks}
    assert len(list((folder / "probabilities").iterdir())) == 8
    first = next(speckseg.read_video(folder / "overlay.mp4")).pixels.astype(int)
    assert ((first[..., 1] - first[..., 0]) > 50).sum() > 20


def test_a_bad_video_is_named_and_leaves_nothing(cli, frame_model, volume_model, tmp_path):
    (tmp_path / "in").mkdir()
    good = write_clip(tmp_path / "in/good.mp4", range(0, 400, 40), movflags="faststart")
    (tmp_path / "in/cut.mp4").write_bytes(good.read_bytes()[: good.stat().st_size * 2 // 3])
    (tmp_path / "in/list.mp4").write_text(f"ffconcat version 1.0\nfile {good.name}\n")
    for _ in range(2):
        done = cli("predict", frame_model, tmp_path / "in", "-o", tmp_path / "out")
        assert (done.status, "cut.mp4: cannot be read" in done.err, "list.mp4: cannot be read" in done.err) == (
            1,
            True,
            True,
        )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        RECORD_FILE,
        "cases.csv",
        "good",
        "lesions.csv",
        "predictions.json",
    }
    with pytest.raises(InputError, match="needs a model of 2D images"):
        speckseg.predict(volume_model, good, tmp_path / "other")
    touch(tmp_path, "mine/good/frames.csv")
    with pytest.raises(InputError, match="not overwritten"):
        speckseg.predict(frame_model, good, tmp_path / "mine")
