"""Time prediction and training against the rivals, in turn, on this machine's CPU.

Usage: prediction.py RIVALS_PYTHON MODELS. MODELS holds the default models polyp/, brats/ and idrid/, which are
trained as in the accuracy table if they are missing. SPECKSEG_DATA names the data.
"""

import copy
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch

import speckseg
from speckseg.io.files import write_image
from speckseg.io.video import video_writer
from speckseg.model.card import read_card
from speckseg.model.runtimes.selection import open_runtimes
from speckseg.model.runtimes.torch_runtime import TorchRuntime
from speckseg.model.saving import save_model
from speckseg.training.losses.segmentation import total_loss
from speckseg.training.speed.fast_layers import fast_layers
from speckseg.training.speed.process_settings import fast_process_settings

DATA = Path(os.environ["SPECKSEG_DATA"]).resolve()
FRAMES = DATA / "polyp/test/CVC-ColonDB/images"
VIDEO_FRAMES = 150
# Started from a small process, since a child's peak memory begins at its parent's.
MEASURE = (
    "import resource, subprocess, sys, time; started = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)"
)


def command(*arguments, repeats=3):
    """The median seconds and gigabytes of a whole speckseg command."""
    call = [sys.executable, "-c", MEASURE, Path(sys.executable).with_name("speckseg"), *map(str, arguments)]
    runs = [list(map(float, subprocess.check_output(call).split())) for _ in range(repeats)]
    return tuple(map(statistics.median, zip(*runs, strict=True)))


def each_s(work, count):
    work()
    started = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - started) / count


def rival(scratch, *arguments):
    folders = {f"nnUNet_{name}": str(scratch / name) for name in ("raw", "preprocessed", "results")}
    call = [sys.argv[1], Path(__file__).with_name("rival_networks.py"), *arguments]
    return float(subprocess.check_output(call, env=os.environ | folders, stderr=subprocess.DEVNULL).split()[-1])


def row(work, baseline, theirs_s, ours_s):
    print(f"| {work} | {baseline} | {theirs_s:.3g} | {ours_s:.3g} | {theirs_s / ours_s:.1f}x |", flush=True)


def eager_and_ours_s(name, card, folder):
    network, frame = speckseg.networks.create(name, pretrained=False).eval(), torch.randn(1, 3, 352, 352)
    card = card.model_copy(
        update={"plan": card.plan.with_settings(patch=(1, 352, 352), eight_bit=False, close_up=False)}
    )
    save_model(folder, network, card)
    runtime, _ = open_runtimes(folder, read_card(folder), "cpu", None, "auto")
    with torch.inference_mode():
        return each_s(lambda: network(frame), 20), each_s(lambda: runtime(frame.numpy()), 20)


def training_step_s():
    """CFANet on a batch of 8 at 256x256: a plain float32 loop, then the trainer's way."""
    images, targets = torch.randn(8, 3, 256, 256), (torch.rand(8, 1, 256, 256) > 0.9).float()
    plain = speckseg.networks.create("cfanet", pretrained=False)
    runtime = TorchRuntime(copy.deepcopy(plain), "cpu", 2)

    def timed(forward, optimiser):
        def step():
            total_loss("soft-dice", forward(images), targets, None, False).backward()
            optimiser.step()
            optimiser.zero_grad()

        return each_s(step, 3)

    plain_s = timed(lambda batch: [plain(batch)], torch.optim.AdamW(plain.parameters()))
    with fast_process_settings(), fast_layers(runtime.network):
        return plain_s, timed(runtime.forward, torch.optim.AdamW(runtime.network.parameters(), fused=True))


def large_ct(scratch):
    """A 512x512x600 CT of noisy lung with nodules, and a default model trained briefly on crops like it."""
    random, affine = np.random.default_rng(0), np.diag([-0.7, -0.7, 1, 1])
    rows, columns = np.ogrid[-256:256, -256:256]
    scan = random.integers(-850, -750, (600, 512, 512), np.int16).T
    scan[rows**2 + columns**2 > 230**2] -= 200  # Noisy air, so that no tile is blank.
    mask, offsets = np.zeros(scan.shape, np.uint8, order="F"), np.square(np.mgrid[-12:12, -12:12, -12:12]).sum(axis=0)
    for depth in range(15, 600, 30):
        x, y = random.integers(150, 200, 2)
        mask[x - 12 : x + 12, y - 12 : y + 12, depth - 12 : depth + 12] = offsets < random.uniform(9, 11) ** 2
    scan[mask > 0] += 800
    write_image(speckseg.Image(scan, affine), scratch / "ct.nii.gz")
    for number in range(4):
        for part, array in (("images", scan), ("masks", mask)):
            crop = np.ascontiguousarray(array[20:220, 100:300, 60 * number : 60 * number + 60])
            write_image(speckseg.Image(crop, affine), scratch / f"crops/{part}/{number}.nii")
    plan = speckseg.train(scratch / "crops", scratch / "ct-model", steps=150, config={"view": "patches"}).card.plan
    return plan.preprocessing.view, command(
        "predict", scratch / "ct-model", scratch / "ct.nii.gz", "-o", scratch / "ct", repeats=1
    )


def hd_video(scratch):
    """ColonDB's frames, enlarged. Each drifts for a fifth of a second."""
    pictures = sorted(FRAMES.iterdir())[::15]
    with video_writer(scratch / "video.mp4") as add:
        for number in range(VIDEO_FRAMES):
            picture, drift = divmod(number, 6)
            pixels = cv2.resize(speckseg.read_image(pictures[picture]).array, (1920, 1080))
            add(np.roll(pixels, 5 * drift, axis=1), number / 30)
    return scratch / "video.mp4"


def main(scratch, models):
    polyp, brats, table = models / "polyp", models / "brats", DATA / "brats/folds.csv"
    if not polyp.exists():
        speckseg.train(DATA / "polyp/train", polyp, steps=2000)
    if not (idrid := models / "idrid").exists():
        speckseg.train(DATA / "idrid/folds.csv", idrid, steps=2000, fold=0)
    if not brats.exists():
        speckseg.train(table, brats, steps=1500, label=1, fold=0)
    scans = [str(DATA / "brats" / cells["image"]) for cells in csv.DictReader(table.read_text().splitlines())]
    count = len(list(FRAMES.iterdir()))

    print("| Work | Baseline | Theirs (s) | Ours (s) | Ratio |\n|---|---|--:|--:|--:|")
    frames_s, _ = command("predict", polyp, FRAMES, "-o", scratch / "frames")
    by_name = {name: eager_and_ours_s(name, read_card(polyp), scratch / name) for name in ("caranet", "cfanet")}
    work = f"{count} frames, whole command"
    row(work, "CaraNet's forward pass, eager float32", count * by_name["caranet"][0], frames_s)
    row(work, "segmentation-models-pytorch's ResNet-34 U-Net, likewise", count * rival(scratch, "smp"), frames_s)
    for name, times in by_name.items():
        row(f"`{name}`, one 352x352 frame in our runtime", "Eager float32", *times)
    scan_s, _ = command("predict", brats, scans[0], "-o", scratch / "scan")
    row("One BraTS scan, whole command", "nnU-Net 3d_fullres", rival(scratch, "nnunet", scratch, *scans[:6]), scan_s)
    row("CFANet, one training step", "A plain float32 loop", *training_step_s())

    print("\n| Command | Seconds | Peak GB |\n|---|--:|--:|")
    view, ct = large_ct(scratch)
    one_frame = ["predict", polyp, next(FRAMES.iterdir()), "-o", scratch / "frame"]
    lines = {f"`predict`, a 512x512x600 CT in {view}": ct, "`--help`": command("--help")}
    lines["`predict`, one frame"] = command(*one_frame)
    lines[f"`predict`, {VIDEO_FRAMES} frames of 1080p video"] = command(
        "predict", polyp, hd_video(scratch), "-o", scratch / "video", repeats=1
    )
    photograph = min((DATA / "idrid/images").iterdir())
    lines["`predict`, a 4288x2848 photograph"] = command("predict", idrid, photograph, "-o", scratch / "photograph")
    lines["`networks`"] = command("networks")
    for title, (seconds, gigabytes) in lines.items():
        print(f"| {title} | {seconds:.2f} | {gigabytes:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(sys.argv[2]))
