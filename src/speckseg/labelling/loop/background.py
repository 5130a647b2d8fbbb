"""Start, watch and stop the training's process."""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.labelling.loop.request import (
    LOG_FILE,
    MODELS_FOLDER,
    TRAINING_SET_FOLDER,
    UNFINISHED_FOLDER,
    TrainingNews,
    TrainingRequest,
)

_PROGRAM = "speckseg.labelling.loop.training_process"
_NEW_CASES_SHARE = 0.25
_NEW_CASES_RANGE = (2, 20)


class BackgroundTraining:
    """Once started, it trains again whenever enough new cases are approved, until it is stopped or fails."""

    def __init__(self, workspace: Path, request: TrainingRequest) -> None:
        self.news = TrainingNews()
        self.goes_on = False
        self._workspace = workspace
        self._request = request
        self._lock = threading.RLock()
        self._process: subprocess.Popen[str] | None = None
        self._watcher: threading.Thread | None = None
        self._stage_began_at = 0.0
        self._budget_s = 0.0
        self._approvals = 0
        self._approvals_needed = _NEW_CASES_RANGE[0]

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def stage_s(self) -> float:
        return time.monotonic() - self._stage_began_at

    @property
    def approvals_left(self) -> int:
        """Until the next training starts by itself."""
        return max(0, self._approvals_needed - self._approvals)

    def start(self, budget_s: float, afresh: bool = False) -> None:
        with self._lock:
            if self.is_running:
                raise InputError("A training is running already.")
            options = self._request.options
            options = options if options.steps else options.model_copy(update={"budget_s": budget_s})
            request = self._request.model_copy(update={"options": options, "afresh": afresh})
            with (self._workspace / LOG_FILE).open("w") as log_file:
                command = [sys.executable, "-P", "-m", _PROGRAM, json.dumps(request.model_dump())]
                # It ends when its input closes, so it never outlives the app.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log_file, text=True
                )
            self._budget_s, self._approvals, self.goes_on = budget_s, 0, True
            self._note(TrainingNews(stage="Starting"))
            self._watcher = threading.Thread(target=self._watch, args=[self._process], daemon=True)
            self._watcher.start()

    def note_approval(self, labelled_count: int) -> None:
        with self._lock:
            fewest, most = _NEW_CASES_RANGE
            self._approvals += 1
            self._approvals_needed = min(most, max(fewest, round(_NEW_CASES_SHARE * labelled_count)))
            self._go_on()

    def stop(self) -> None:
        """The last finished model stays."""
        with self._lock:
            self.goes_on = False
            if self._process:
                self._process.kill()
        self.wait()

    def wait(self) -> None:
        if self._watcher:
            self._watcher.join()

    def _go_on(self) -> None:
        if self.goes_on and not self.is_running and not self.approvals_left:
            with suppress(OSError):  # The approval that led here is saved, and must not seem to have failed.
                self.start(self._budget_s)

    def _note(self, news: TrainingNews) -> None:
        self.news = news
        self._stage_began_at = time.monotonic()

    def _watch(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        with process:
            for line in process.stdout:
                with suppress(ValueError):  # A library may print too.
                    self._note(TrainingNews.model_validate(json.loads(line)))
            status = process.wait()
        for name in (UNFINISHED_FOLDER, TRAINING_SET_FOLDER):
            shutil.rmtree(self._workspace / MODELS_FOLDER / name, ignore_errors=True)
        with self._lock:
            problem = self.news.problem
            if status and self.goes_on:
                self.goes_on = False
                problem = problem or f"The training ended unexpectedly. See {self._workspace / LOG_FILE}."
            self._note(TrainingNews(problem=problem))
            self._process = None
            self._go_on()
