"""The rivals' side of prediction.py. It runs in their own environment, on random weights, which cost the same."""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch

FRAMES = 20


def smp_frame_s():
    import segmentation_models_pytorch as smp

    network, frame = smp.Unet("resnet34", encoder_weights=None).eval(), torch.randn(1, 3, 352, 352)
    with torch.inference_mode():
        network(frame)
        started = time.perf_counter()
        for _ in range(FRAMES):
            network(frame)
    return (time.perf_counter() - started) / FRAMES


def nnunet_scan_s(scratch, *scans):
    """Plan 3d_fullres on the scans as nnU-Net does, then time its command on the first."""
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    name, scratch = "Dataset001_Brain", Path(scratch)
    raw, model = scratch / "raw" / name, scratch / "results" / name / "nnUNetTrainer__nnUNetPlans__3d_fullres"
    for folder in (raw / "imagesTr", raw / "labelsTr", model / "fold_0", scratch / "input"):
        folder.mkdir(parents=True)
    for number, scan in enumerate(scans):
        (raw / f"imagesTr/{number}_0000.nii.gz").symlink_to(scan)
        (raw / f"labelsTr/{number}.nii.gz").symlink_to(scan.replace("_t1ce", "_seg"))
    (scratch / "input/0_0000.nii.gz").symlink_to(scans[0])
    dataset = {"channel_names": {"0": "T1ce"}, "labels": {"background": 0, "core": 1}, "file_ending": ".nii.gz"}
    for folder in (raw, model):
        (folder / "dataset.json").write_text(json.dumps(dataset | {"numTraining": len(scans)}))

    def run(command, *arguments):
        subprocess.run([Path(sys.executable).with_name(command), *map(str, arguments)], check=True, stdout=sys.stderr)

    run("nnUNetv2_plan_and_preprocess", "-d", 1, "--no_pp", "-npfp", 2)
    plans = (scratch / "preprocessed" / name / "nnUNetPlans.json").read_text()
    (model / "plans.json").write_text(plans)
    form = json.loads(plans)["configurations"]["3d_fullres"]["architecture"]
    network = get_network_from_plans(form["network_class_name"], form["arch_kwargs"], form["_kw_requires_import"], 1, 2)
    checkpoint = {"network_weights": network.state_dict(), "trainer_name": "nnUNetTrainer"}
    checkpoint |= {"init_args": {"configuration": "3d_fullres"}, "inference_allowed_mirroring_axes": None}
    torch.save(checkpoint, model / "fold_0/checkpoint_final.pth")
    started = time.perf_counter()
    run(
        *("nnUNetv2_predict", "-i", scratch / "input", "-o", scratch / "output", "-d", 1, "-c", "3d_fullres", "-f", 0),
        *("--disable_tta", "-device", "cpu", "-npp", 1, "-nps", 1),
    )
    return time.perf_counter() - started


if __name__ == "__main__":
    print({"smp": smp_frame_s, "nnunet": nnunet_scan_s}[sys.argv[1]](*sys.argv[2:]))
