"""A data set that is being labelled: its cases, classes, models and training."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.core.storage import exclusive, file_digest
from speckseg.data.cases import ONLY_CHANNEL, Dataset
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.approved import case_key, create_workspace, workspace_of
from speckseg.inference.manifest import read_manifest
from speckseg.labelling.annotation_drafts import AnnotationDrafter, marked_classes
from speckseg.labelling.classes import Classes
from speckseg.labelling.drafting import Drafting
from speckseg.labelling.drafts import PredictedMask, ProjectModel
from speckseg.labelling.edits import Edit, Step
from speckseg.labelling.intake import find_cases, settle_classes, with_whole_masks_only
from speckseg.labelling.loop.background import BackgroundTraining
from speckseg.labelling.loop.random_order import lot_of
from speckseg.labelling.loop.request import MODELS_FOLDER, TrainingRequest
from speckseg.labelling.open_case import OpenCase, View
from speckseg.labelling.storage.mask_files import MaskFiles
from speckseg.labelling.storage.store import Store
from speckseg.labelling.versions import Head, Status, status_of
from speckseg.model.card import read_card
from speckseg.model.folder import CARD_FILE
from speckseg.training.job.record import JobOptions

_MOST_OPEN_CASES = 3


@contextmanager
def open_project(
    source: Path, options: JobOptions, model: Path | None = None, predictions: Path | None = None, device: str = "cpu"
) -> Iterator[Project]:
    """`options` and `device` are those of its trainings. Only one program at a time may have a project open."""
    card = read_card(model) if model else None
    channels = options.channel or [name for name in (card.channels if card else ()) if name != ONLY_CHANNEL]
    options = options.model_copy(update={"align": options.align or (card.align if card else None)})
    dataset = find_cases(source, channels, options.align)
    workspace = workspace_of(dataset.source)
    create_workspace(workspace)
    with exclusive(workspace, [MODELS_FOLDER]), closing(Store(workspace)) as store:
        request = TrainingRequest(source=str(source), options=options, channels=channels, device=device)
        project = Project(dataset, workspace, store, request, model, predictions)
        try:
            yield project
        finally:
            project.training.stop()
            project.drafting.close()


class Project:
    """Cases go by their number in `cases`."""

    def __init__(
        self,
        dataset: Dataset,
        workspace: Path,
        store: Store,
        request: TrainingRequest,
        model: Path | None,
        predictions: Path | None,
    ) -> None:
        self.source = dataset.source
        self.workspace = workspace
        self.store = store
        self.cases = dataset.cases
        self.layer_names = dataset.layer_names
        self.keys = [case_key(case, workspace) for case in self.cases]
        self.mask_files = MaskFiles(self.source, workspace, self.cases)
        self.training = BackgroundTraining(workspace, request)
        self.drafting = Drafting(self)
        self._model: ProjectModel | None = None
        self._opening = threading.Lock()
        self._alive: weakref.WeakValueDictionary[int, OpenCase] = weakref.WeakValueDictionary()
        self._kept: list[OpenCase] = []
        self._visited: set[int] = set()
        self._random_order = sorted(range(len(self.cases)), key=self._lot)
        for problem in dataset.stray_masks:
            log.warning("%s", problem)

        predicted = _predicted_labels(predictions) if predictions else None
        classes = settle_classes(dataset, store, request.options)
        marked = marked_classes(self.cases, classes.labels if classes else None)
        given = marked or (read_card(model).labels if model else predicted)
        self._keep(classes or (Classes(labels=given) if given else Classes.first(self.cases[0].first_image)))
        pairs = zip(marked.classes, self._class_numbers(marked), strict=True) if marked else ()
        self._marked_numbers = {entry.segments[0]: number for entry, number in pairs}
        self.cases[:] = with_whole_masks_only(self.cases, self.classes.labels)
        if model:
            self._adopt(model)
        inside = [] if self.model else [path.parent for path in dataset.drafts]
        self._predicted = self._predicted_masks([predictions] if predictions else inside)
        self._model_when_given = self.model

    @property
    def model(self) -> ProjectModel | None:
        """The latest that is still there."""
        latest = next((model for model in reversed(self.store.models()) if model.folder.is_dir()), None)
        if latest != self._model:  # The earlier object holds the loaded network.
            self._model = latest
        return self._model

    def open(self, number: int) -> OpenCase:
        if not 0 <= number < len(self.cases):
            raise InputError(f"There is no case {number}.")
        if case := self._alive.get(number):
            return case
        with self._opening:
            self._kept = [case for case in self._kept[1 - _MOST_OPEN_CASES :] if case.is_small]
            case = self._alive[number] = self._alive.get(number) or OpenCase(self, number)
            self._kept.append(case)
            return case

    def visit(self, number: int) -> OpenCase:
        """Open a case for a person to look at."""
        case = self.open(number)
        self._visited.add(number)
        self._kept = [*(other for other in self._kept if other is not case), case]
        return case

    def edit(self, number: int, edit: Edit, changes: int, draft_number: int | None) -> View:
        view = self.open(number).edit(edit, changes, draft_number)
        if edit == Step(kind="approve") and view.head.changes != changes:
            self.training.note_approval(labelled_count=sum(bool(case.mask) for case in self.cases))
        return view

    def train(self, budget_s: float, afresh: bool = False) -> None:
        if not any(case.mask for case in self.cases) and not any(head.lesions for head in self.heads()):
            raise InputError("There is nothing to learn from yet. Outline a lesion first.")
        self.training.start(budget_s, afresh)

    def heads(self) -> list[Head]:
        stored, untouched = self.store.heads(), Head()
        return [stored.get(key, untouched) for key in self.keys]

    def statuses(self) -> list[Status]:
        drafted = self.store.drafted_keys()
        return [
            status_of(head, bool(case.mask), key in drafted or number in self._predicted or bool(case.prompt_file))
            for number, (case, key, head) in enumerate(zip(self.cases, self.keys, self.heads(), strict=True))
        ]

    def offer(self, current: int | None = None) -> int | None:
        """The next of a random order. Cases that are begun, skipped, or never train, wait until the others are done."""
        statuses = self.statuses()
        waiting = [number for number in self._random_order if statuses[number] != "approved" and number != current]

        def reasons_to_wait(number: int) -> tuple[bool, ...]:
            return number in self._visited, statuses[number] == "partial", self.cases[number].split == "test"

        return min(waiting, key=reasons_to_wait, default=None)

    def first_case(self) -> int:
        """Where the work stopped, or else where it should start."""
        pairs = enumerate(zip(self.heads(), self.statuses(), strict=True))
        begun = [(head.version.made_at, number) for number, (head, status) in pairs if status == "partial"]
        return max(begun)[1] if begun else self.offer() or 0

    def change_class(self, number: int, name: str, colour: str | None) -> None:
        self._keep(self.classes.with_class(number, name, colour))
        self.mask_files.note_classes(self.classes)

    def drafter_for(self, number: int) -> AnnotationDrafter | PredictedMask | ProjectModel | None:
        """Stored predictions serve until a training gives a newer model."""
        case, model = self.cases[number], self.model
        if case.prompt_file and not case.mask:
            return AnnotationDrafter(self._marked_numbers, self.classes.labels, model)
        return self._predicted.get(number, model) if model == self._model_when_given else model

    def _lot(self, number: int) -> bytes:
        return lot_of(self.keys[number])

    def _keep(self, classes: Classes) -> None:
        if self.store.setting("classes") != (stored := classes.model_dump(mode="json")):
            self.store.set_setting("classes", stored)
        self.classes = classes

    def _class_numbers(self, labels: Labels) -> tuple[int, ...]:
        classes, numbers = self.classes.covering(labels)
        self._keep(classes)
        return numbers

    def _adopt(self, folder: Path) -> None:
        """To repeat a command with --model does not throw away what was learnt since."""
        card = read_card(folder)
        digest = card.weights_digest or file_digest(folder / CARD_FILE)  # The first formats have none.
        known = [model.digest for model in self.store.models() if model.folder.is_dir()]
        if digest not in known:
            self.store.add_model(folder, digest, self._class_numbers(card.labels))
        elif digest != known[-1]:
            log.info("%s was used here before. The latest model is used in its place.", folder)

    def _predicted_masks(self, folders: Iterable[Path]) -> dict[int, PredictedMask]:
        numbers = {path.resolve(): number for number, case in enumerate(self.cases) for path in case.images.values()}
        masks = {}
        for folder in dict.fromkeys(folders):
            if manifest := read_manifest(folder):
                class_numbers = self._class_numbers(manifest.labels)
                for name, entry in manifest.masks.items():
                    number = numbers.get((folder / entry.source).resolve())
                    if number is not None and (folder / name).is_file():
                        masks[number] = PredictedMask(folder / name, manifest.labels, class_numbers)
        return masks


def _predicted_labels(folder: Path) -> Labels:
    if manifest := read_manifest(folder):
        return manifest.labels
    raise InputError(f"{folder}: not a folder that 'speckseg predict' wrote.")
