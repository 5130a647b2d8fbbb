"""Video, a frame at a time, through PyAV or from a DICOM cine."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import cv2
import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.io.dicom_paths import is_dicom_file
from speckseg.io.failures import naming_file
from speckseg.io.limits import check_size
from speckseg.io.orientation import UPRIGHT, as_displayed, orientation_of

if TYPE_CHECKING:
    import av

VIDEO_EXTENSIONS = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm")

# Other formats, such as playlists, could make FFmpeg open further files or addresses.
_CONTAINERS = {"format_whitelist": "mov,mp4,avi,matroska,webm", "protocol_whitelist": "file"}
_DICOM_CONTAINERS = _CONTAINERS | {"format_whitelist": "mov,mp4,mpegts,mpeg,mpegvideo,h264,hevc"}
_TICKS_A_SECOND = 90_000
_USUAL_RATE = 25
_TRAILING_SLOTS = 4  # An AVI may end in empty slots, while its last frame stays on the screen.


@dataclass(frozen=True, eq=False)
class VideoFrame:
    number: int
    time_s: float
    pixels: Array
    """(height, width, RGB), turned and mirrored as a player shows it."""
    share_done: float
    pixel_size_mm: tuple[float, float] | None = None
    """From row to row and from column to column, if a DICOM file gives it."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_EXTENSIONS and path.is_file()


def read_video(path: str | Path) -> Iterator[VideoFrame]:
    """Decode a video one frame at a time, so that its length costs no memory.

    Args:
        path: An MP4, MOV, AVI, Matroska or WebM file, whose first video stream is read, or a DICOM cine.

    Yields:
        Each frame in the order of showing, with its number, its time and its RGB pixels.

    Raises:
        InputError: While iterating, if the file is missing, damaged or too large, or holds no frames.
    """
    path = Path(path)
    with naming_file(path):
        if is_video(path) or not is_dicom_file(path):
            with path.open("rb") as file:
                yield from _container_frames(file, path.stat().st_size, _CONTAINERS)
        else:
            yield from _dicom_frames(path)


def _dicom_frames(path: Path) -> Iterator[VideoFrame]:
    from speckseg.io.dicom.cine import cine_frames, embedded_video  # pydicom loads only where there is DICOM.
    from speckseg.io.dicom.files import is_cine, open_file
    from speckseg.io.dicom.geometry import Frame

    file = open_file(path)
    if not is_cine(file):
        raise InputError("it holds no video.")
    pixel_size_mm = Frame(file, 0).pixel_size_mm
    if stream := embedded_video(file):
        for frame in _container_frames(stream, len(stream.getbuffer()), _DICOM_CONTAINERS):
            yield replace(frame, pixel_size_mm=pixel_size_mm)
        return
    for number, (time_s, pixels) in enumerate(cine_frames(file)):
        yield VideoFrame(number, time_s, pixels, (number + 1) / int(file.NumberOfFrames), pixel_size_mm)


def _container_frames(file: BinaryIO, size_bytes: int, options: dict[str, str]) -> Iterator[VideoFrame]:
    import av

    with av.open(file, "r", options=options) as container:
        if not container.streams.video:
            raise InputError("it holds no video.")
        stream = container.streams.video[0]
        last_s = None
        check_size((stream.codec_context.width, stream.codec_context.height, 3))
        for number, (frame, time_s) in enumerate(_decoded(container, stream)):
            if time_s is None or (last_s is not None and time_s <= last_s):
                time_s = 0 if last_s is None else last_s + 1 / float(stream.average_rate or _USUAL_RATE)
            if number == 0:
                orientation = _orientation(frame)
            pixels = as_displayed(frame.to_ndarray(format="rgb24"), orientation)
            last_s = time_s
            yield VideoFrame(number, time_s, pixels, file.tell() / size_bytes)
        if last_s is None:
            raise InputError("it holds no frames.")


def _orientation(frame: av.VideoFrame) -> int:
    """The display matrix as an EXIF value. The frame's angle alone would take a mirror for half a turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    (x_to_x, x_to_y), (y_to_x, y_to_y) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(x_to_y) > abs(x_to_x):
        return orientation_of(transposed=True, rows_reversed=x_to_y < 0, columns_reversed=y_to_x < 0)
    return orientation_of(transposed=False, rows_reversed=y_to_y < 0, columns_reversed=x_to_x < 0)


def _decoded(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float | None]]:
    # AVI has no times of showing: the nth frame shown takes the nth stored frame's slot, and dropped frames count.
    is_avi = container.format.name == "avi"
    slots: deque[int] = deque()
    reached = 0
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise ValueError(f"it is damaged after {reached} frames")
        if packet.size and is_avi:
            slots.append(packet.dts or 0)
            reached = slots[-1] + 1
        elif packet.size:
            reached += 1
        for frame in packet.decode():
            time_s = float(slots.popleft() * (stream.time_base or 0)) if slots else frame.time
            yield frame, time_s
    spare_slots = _TRAILING_SLOTS if is_avi else 0
    if reached < stream.frames - spare_slots:
        raise ValueError(f"it ends after {reached} of {stream.frames} frames")


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Array, float], None]]:
    """Yield a function that takes RGB pixels and their time in seconds. The file is H.264, which every player shows."""
    import av

    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", _USUAL_RATE, {"preset": "ultrafast", "crf": "20"})
        codec = stream.codec_context
        stream.time_base = codec.time_base = tick = Fraction(1, _TICKS_A_SECOND)
        codec.pix_fmt = "yuv420p"
        is_sized = False

        def write(pixels: Array, time_s: float) -> None:
            nonlocal is_sized
            odd_rows, odd_columns = (side % 2 for side in pixels.shape[:2])
            even = cv2.copyMakeBorder(pixels, 0, odd_rows, 0, odd_columns, cv2.BORDER_REPLICATE)
            if not is_sized:
                codec.height, codec.width = even.shape[:2]
                is_sized = True
            planes: Array = cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts = round(time_s * _TICKS_A_SECOND)
            frame.time_base = tick
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
