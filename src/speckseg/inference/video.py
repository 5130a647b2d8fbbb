"""Predict a video as it is decoded: masks, an overlay video, tracks and tables, in a folder of its own."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.core.lesion_tables import LESION_COLUMNS, LESIONS_FILE, large_enough, lesion_cells
from speckseg.core.parallel import ordered_map
from speckseg.core.progress import clock_text, progress
from speckseg.core.storage import csv_writer, write_csv
from speckseg.inference.manifest import PredictedVideo
from speckseg.inference.model import Model
from speckseg.inference.outputs import FRAMES_FILE, OVERLAY_FILE, TRACKS_FILE, WriterOptions, write_probabilities
from speckseg.inference.result import Result
from speckseg.io.video import VideoFrame, read_video, video_writer
from speckseg.tracking.video_tracks import Track, Tracker, best_frame_file, frame_mask_file

_TRACK_COLUMNS = (
    *("track", "label", "first_frame", "last_frame", "best_frame", "confidence"),
    *("first_time_s", "last_time_s", "best_time_s", "frames", "peak_confidence"),
    *("centre_x", "centre_y", "size", "longest_diameter", "unit"),
)
_OUTLINE_COLOURS = ((92, 242, 92), (31, 143, 255), (255, 225, 77), (255, 77, 240))


def predict_video(
    model: Model, source: Path, folder: Path, entry: PredictedVideo, options: WriterOptions
) -> PredictedVideo:
    """Write into an empty folder. A finished copy of the video's entry comes back."""

    def predict(frame: VideoFrame) -> tuple[VideoFrame, Result, Array]:
        result = model.predict(Image(frame.pixels, pixel_size_mm=frame.pixel_size_mm))
        mask = folder / frame_mask_file(frame.number)
        result.save(mask)
        if options.probabilities:
            write_probabilities(result, folder, mask.name)
        return frame, result, _outlined(frame.pixels, result)

    finished = entry.model_copy()
    tracker = Tracker()
    pictures = set()
    with (
        video_writer(folder / OVERLAY_FILE) as add_overlay,
        csv_writer(folder / FRAMES_FILE, ("frame", "time_s", "lesions")) as add_frame,
        csv_writer(folder / LESIONS_FILE, ("frame", "time_s", *LESION_COLUMNS, "confidence", "track")) as add_lesion,
        progress("Predicting") as show,
    ):
        for frame, result, overlay in ordered_map(predict, read_video(source), model.cases_at_once):
            moment = {"frame": frame.number, "time_s": frame.time_s}
            lesions = large_enough(result.measures, options.min_size)
            tracks = tracker.add_frame(frame.number, frame.time_s, lesions, result.image.grid)
            add_overlay(overlay, frame.time_s)
            add_frame(moment | {"lesions": len(lesions)})
            for lesion, number in itertools.zip_longest(lesions, [track.track for track in tracks]):
                add_lesion(moment | lesion_cells(lesion) | {"track": number})
            # A frame that is best so far waits on the disk, so that open tracks hold no pixels.
            if any(track.best_frame == frame.number for track in tracks):
                _write_picture(frame.pixels, folder / best_frame_file(frame.number))
                pictures.add(frame.number)
            finished.frames = frame.number + 1
            finished.length_s = frame.time_s
            finished.lesions += len(lesions)
            finished.warnings = finished.warnings or result.warnings
            show(frame.share_done, f"frame {finished.frames}, at {clock_text(frame.time_s)}")
    finished.tracks = tracker.ranked()
    for number in pictures - {track.best_frame for track in finished.tracks}:
        (folder / best_frame_file(number)).unlink()
    _write_tracks(finished.tracks, folder / TRACKS_FILE)
    return finished


def _write_picture(pixels: Array, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())


def _write_tracks(tracks: Sequence[Track], path: Path) -> None:
    rows = (lesion_cells(track.best) | vars(track) | {"peak_confidence": track.best.confidence} for track in tracks)
    write_csv(path, _TRACK_COLUMNS, rows)


def _outlined(pixels: Array, result: Result) -> Array:
    canvas = np.array(pixels, order="C")
    thickness = max(1, round(max(pixels.shape) / 400))
    for index, entry in enumerate(result.card.labels.classes):
        if any(lesion.label == entry.name for lesion in result.measures):
            inside = (result.classes[0] == index + 1).view(np.uint8)
            contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(canvas, contours, -1, _OUTLINE_COLOURS[index % len(_OUTLINE_COLOURS)], thickness)
    return canvas
