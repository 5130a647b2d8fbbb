"""Still frames of videos, as files that can be labelled and trained on."""

import math
from collections.abc import Sequence
from pathlib import Path

from speckseg.core.image import Image
from speckseg.core.progress import log
from speckseg.core.storage import scratch_folder
from speckseg.data.cases import ONLY_CHANNEL, Case, safe_file_name
from speckseg.data.layouts.approved import create_workspace, path_key
from speckseg.io.files import write_image
from speckseg.io.video import read_video

_FRAMES_FOLDER = "frames"
_LEAST_GAP_S = 1.0
_MOST_FRAMES = 200


def frame_cases(videos: Sequence[Path], workspace: Path) -> list[Case]:
    """A frame each second, or fewer of a long video. They are written once."""
    cases = []
    for video in videos:
        folder = workspace / _FRAMES_FOLDER / safe_file_name(path_key(video, workspace))
        if not folder.exists():
            create_workspace(workspace)
            _write_frames(video, folder)
        frames = sorted(folder.glob("[!.]*.png"))
        cases += [Case(path.stem, {ONLY_CHANNEL: path}, group=f"of {folder.name}") for path in frames]
    return cases


def _write_frames(video: Path, folder: Path) -> None:
    log.info("Taking still frames from %s.", video)
    last_s, last_part = -math.inf, -1
    with scratch_folder(folder.parent) as scratch:
        for frame in read_video(video):
            part = int(frame.share_done * _MOST_FRAMES)
            # A short file is read in one go, so that its share done says nothing.
            if frame.time_s >= last_s + _LEAST_GAP_S and (part > last_part or frame.time_s < _MOST_FRAMES / 4):
                last_s, last_part = frame.time_s, part
                write_image(Image(frame.pixels), scratch / folder.name / f"{folder.name}_{frame.number:06d}.png")
        (scratch / folder.name).rename(folder)
