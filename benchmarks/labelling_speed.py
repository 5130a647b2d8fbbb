"""How quickly the labelling page answers, in headless Chromium without a GPU. It needs Linux.

    python benchmarks/labelling_speed.py [IMAGE MASK] [--model MODEL] [--training]

Without an image it generates a CT of 512x512x600. Each row gives the median time from the key or the click to the
drawn frame, and the mean CPU time that the server and the browser spend on one, work for later frames included. The
first row is what the measuring itself costs.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from speckseg.core.image import Image
from speckseg.io.files import extension, write_image

REPEATS = 12
PAUSE_S = 0.7
TRAINING_START_S = 20
WATCHER = """async () => {
  const [{ state, onChange }, { planes }] = await Promise.all([import("./state.js"), import("./viewer.js")]);
  const isShown = ({ width, shown, axis }) => !width || (shown.isSharp && shown.index === state.open.cursor[axis]);
  const isDone = () => state.open && !state.open.isDrafting && !state.unsavedEdits && planes.every(isShown);
  let begunAt = 0;
  let outcome = Promise.withResolvers();
  const begin = () => ([begunAt, outcome] = [performance.now(), Promise.withResolvers()]);
  for (const kind of ["keydown", "pointerup"]) addEventListener(kind, begin, true);
  onChange(() => isDone() && outcome.resolve(performance.now() - begunAt));
  window.drawn = () => outcome.promise;
}"""


def write_ct(folder):
    random = np.random.default_rng(0)
    scan = random.integers(-1000, -800, (600, 512, 512), np.int16).T
    scan[100:400, :100] += 900
    mask = np.zeros(scan.shape, np.uint8, order="F")
    ball = np.square(np.indices((13, 13, 13)) - 6).sum(axis=0) <= 36
    for corner in random.integers(150, 450, (REPEATS, 3)):
        box = tuple(slice(start, start + 13) for start in corner)
        mask[box] |= ball
        scan[box][ball] += 800
    affine = np.diag([0.7, 0.7, 0.7, 1])
    write_image(Image(scan, affine), folder / "images/ct.nii")
    write_image(Image(mask, affine), folder / "masks/ct.nii.gz")


def cpu_s(root):
    """Of a process and all below it."""
    own = sum(map(int, Path(f"/proc/{root}/stat").read_text().rpartition(")")[2].split()[11:13]))
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[path.parent.name] = path.read_text().rpartition(")")[2].split()[1]
        except OSError:  # It has just ended.
            continue
    return own / os.sysconf("SC_CLK_TCK") + sum(
        cpu_s(child) for child, parent in parents.items() if parent == str(root)
    )


def measure(page, processes, title, act, prepare=()):
    waits_ms, spent_s = [], np.zeros(2)
    for _ in range(REPEATS):
        for key in prepare:
            page.keyboard.press(key)
            page.evaluate("drawn()")
        time.sleep(PAUSE_S * bool(prepare))
        spent_s -= list(map(cpu_s, processes))
        act()
        waits_ms.append(page.evaluate("drawn()"))
        time.sleep(PAUSE_S)
        spent_s += list(map(cpu_s, processes))
    server_ms, browser_ms = 1000 * spent_s / REPEATS
    print(f"| {title} | {median(waits_ms):.0f} | {server_ms:.0f} | {browser_ms:.0f} |", flush=True)


def measure_page(browser, address, server, with_training):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(0)
    page.goto(address)
    page.evaluate(WATCHER)
    page.evaluate("drawn()")
    time.sleep(5)  # The browser is busy for a while after its start.
    found = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    processes = server, next(process["id"] for process in found if process["type"] == "browser")
    box = page.locator(".large").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    print("| Action | On the screen, ms | Server's CPU, ms | Browser's CPU, ms |\n|---|---|---|---|")
    measure(page, processes, "A key that changes nothing", lambda: page.keyboard.press("c"))
    if page.locator(".three").count():
        measure(page, processes, "Next axial slice", lambda: page.keyboard.press("ArrowDown"))
        page.keyboard.type("ll")
        measure(page, processes, "Next sagittal slice", lambda: page.keyboard.press("ArrowDown"))
        page.keyboard.type("l")
    else:
        measure(page, processes, "Next view", lambda: page.keyboard.press("s"))
    page.keyboard.type("u")
    # The first lesion is enlarged and removed, and then clicked on. It thereby becomes the last.
    removal = ("Escape", "ArrowRight", "Delete")
    measure(page, processes, "Click", lambda: page.mouse.click(*middle), removal)
    selection = ("Escape", "ArrowRight")
    measure(page, processes, "Correcting click", lambda: page.mouse.click(*middle, button="right"), selection)
    if with_training:
        page.keyboard.press("t")
        page.get_by_text("left. Keep labelling").wait_for()
        time.sleep(TRAINING_START_S)
        measure(page, processes, "Click during training", lambda: page.mouse.click(*middle), removal)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="IMAGE MASK")
    parser.add_argument("--model")
    parser.add_argument("--training", action="store_true", help="also clicks while a training runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as data, sync_playwright() as playwright:
        for part, path in zip(("images", "masks"), arguments.files, strict=False):
            Path(data, part).mkdir()
            shutil.copyfile(path, Path(data, part, f"case{extension(path)}"))
        if not arguments.files:
            write_ct(Path(data))
        command = [sys.executable, "-m", "speckseg", "label", data, "--no-browser"]
        command += ["--model", arguments.model] if arguments.model else []
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure_page(browser, server.stdout.readline().split()[-1], server.pid, arguments.training)
                status = Path(f"/proc/{server.pid}/status").read_text()
                print(f"\nThe server's peak memory: {int(status.partition('VmHWM:')[2].split()[0]) / 1e6:.2f} GB")
            finally:
                server.kill()


if __name__ == "__main__":
    main()
