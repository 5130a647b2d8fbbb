"""The files of a model folder."""

from pathlib import Path

from speckseg.core.errors import InputError

CARD_FILE = "model.json"

WEIGHTS_FILE = "weights.safetensors"

ONNX_FILE = "network.onnx"

EIGHT_BIT_FILE = "network-8bit.onnx"

CLOSE_UP_FILE = "close-up.onnx"

EIGHT_BIT_FILES = {ONNX_FILE: EIGHT_BIT_FILE, CLOSE_UP_FILE: "close-up-8bit.onnx"}

GRAPH_FILES = (*EIGHT_BIT_FILES, *EIGHT_BIT_FILES.values())

MODEL_FILES = (CARD_FILE, WEIGHTS_FILE, *GRAPH_FILES)

RUN_FOLDER = "run"

PREDICTIONS_FOLDER = "predictions"

HISTORY_FILE = "history.csv"

CHECKPOINT_FILE = "checkpoint.safetensors"

SPLIT_FILE = "split.csv"


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: missing or damaged ({cause}). Copy the model folder again.")
