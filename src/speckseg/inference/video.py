"""Predict a video as it is decoded: masks, an overlay video and tables, in a folder of its own."""

from pathlib import Path

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.image import Image
from speckseg.core.parallel import ordered_map
from speckseg.core.progress import clock_text, progress
from speckseg.core.storage import csv_writer
from speckseg.inference.manifest import LESION_COLUMNS, LESIONS_FILE, lesion_cells
from speckseg.inference.model import Model
from speckseg.inference.outputs import FRAMES_FILE, OVERLAY_FILE, write_probabilities
from speckseg.inference.result import Result
from speckseg.io.video import VideoFrame, read_video, video_writer

_OUTLINE_COLOURS = ((92, 242, 92), (31, 143, 255), (255, 225, 77), (255, 77, 240))


def predict_video(model: Model, source: Path, folder: Path, probabilities: bool) -> tuple[int, int, list[str]]:
    """Write into an empty folder. The counts of frames and lesions come back, and any warnings."""

    def predict(frame: VideoFrame) -> tuple[VideoFrame, Result, Array]:
        result = model.predict(Image(frame.pixels, pixel_size_mm=frame.pixel_size_mm))
        name = f"{frame.number:06d}.png"
        result.save(folder / "masks" / name)
        if probabilities:
            write_probabilities(result, folder, name)
        return frame, result, _outlined(frame.pixels, result)

    frames = lesions = 0
    warnings: list[str] = []
    with (
        video_writer(folder / OVERLAY_FILE) as add_overlay,
        csv_writer(folder / FRAMES_FILE, ("frame", "time_s", "lesions")) as add_frame,
        csv_writer(folder / LESIONS_FILE, ("frame", "time_s", *LESION_COLUMNS)) as add_lesion,
        progress("Predicting") as show,
    ):
        for frame, result, overlay in ordered_map(predict, read_video(source), model.cases_at_once):
            moment = {"frame": frame.number, "time_s": frame.time_s}
            add_overlay(overlay, frame.time_s)
            add_frame(moment | {"lesions": len(result.measures)})
            for lesion in result.measures:
                add_lesion(moment | lesion_cells(lesion))
            frames += 1
            lesions += len(result.measures)
            warnings = warnings or result.warnings
            show(frame.share_done, f"frame {frames}, at {clock_text(frame.time_s)}")
    return frames, lesions, warnings


def _outlined(pixels: Array, result: Result) -> Array:
    canvas = np.array(pixels, order="C")
    thickness = max(1, round(max(pixels.shape) / 400))
    for index, entry in enumerate(result.card.labels.classes):
        if any(lesion.label == entry.name for lesion in result.measures):
            inside = (result.classes[0] == index + 1).view(np.uint8)
            contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(canvas, contours, -1, _OUTLINE_COLOURS[index % len(_OUTLINE_COLOURS)], thickness)
    return canvas
