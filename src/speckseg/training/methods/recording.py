"""Take down the machine that a training runs on, and what its trainer has done."""

import platform
from collections.abc import Mapping

import torch

from speckseg.core import distributed
from speckseg.report.wording import counted
from speckseg.training.methods.record import Launch, RunRecord
from speckseg.training.trainer import Trainer


def record_launch(trainer: Trainer, versions: Mapping[str, str]) -> None:
    """In the trainer's state, so that its checkpoints keep it."""
    if trainer.state.share_done >= 1:
        return
    runtime = trainer.learner.runtime
    precision = "bfloat16 mixed precision" if runtime.bfloat16 else "float32"
    software = {**versions, "Python": platform.python_version()}
    trainer.state.launches.append(Launch(trainer.state.step, _hardware(runtime.device), precision, software))


def run_record(trainer: Trainer) -> RunRecord:
    state = trainer.state
    parameters = list(trainer.learner.network.parameters())
    return RunRecord(
        steps=state.step,
        seconds=state.history[-1].seconds,
        batch_size=state.batch_size,
        parameters=sum(parameter.numel() for parameter in parameters),
        frozen_parameters=sum(parameter.numel() for parameter in parameters if not parameter.requires_grad),
        learning_rates=frozenset(group["peak_lr"] for group in trainer.learner.optimiser.param_groups),
        launches=tuple(state.launches),
    )


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        hardware = f"a GPU ({torch.cuda.get_device_name(device)})"
    elif device.type == "mps":
        hardware = "an Apple GPU"
    else:
        name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        hardware = f"a CPU ({name}, {counted(torch.get_num_threads(), 'thread')})"
    processes = distributed.process_count()
    return hardware if processes == 1 else f"{processes} parallel processes, the first on {hardware},"
