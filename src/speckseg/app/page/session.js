// Opening cases and sending edits, one after the other. The page only ever shows what the server has saved.
/** @import { Mark, View, Voxel } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
import { complain, messageOf, setAlarm, toast } from "./notices.js";
import { ask, CONFLICT, REFUSED, remember, ServerError } from "./server.js";
import { changed, state, update } from "./state.js";
import { adoptWindow } from "./windowing.js";

const REVIEW_ORDER = ["proposed", "faint", "accepted", "rejected"];
const CHECKING_ORDER = ["accepted", "faint", "rejected"];
const SILENCE_MS = 10_000;

/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let stamp = "";
let lastCase = 0;
let failures = 0;

/** Runs the step after all earlier ones. @template T @param {() => Promise<T>} step */
function inTurn(step) {
  const outcome = queue.then(step);
  queue = outcome.catch(complain);
  return outcome;
}

/** @param {number} number */
export function openCase(number) {
  if (number !== state.caseNumber) lastCase = state.caseNumber;
  update({ caseNumber: number, open: null, openProblem: "", sketches: new Set() });
  remember("case", String(number));
  return inTurn(async () => {
    if (state.caseNumber !== number || state.open) return;
    try {
      const { image, view } = await ask("visit", { case: number });
      if (state.caseNumber !== number) return;
      const cursor = /** @type {Voxel} */ (image.shape.map((side) => Math.floor(side / 2)));
      /** @type {OpenCase} */
      const open = {
        image,
        view,
        cursor,
        marks: [],
        predicted: [],
        selected: null,
        field: null,
        isDrafting: false,
        draftProblem: "",
      };
      show(open, view);
      startAtFirstLesion(open);
      adoptWindow(image);
      update({ open });
      void getReady(open);
    } catch (error) {
      if (state.caseNumber === number) update({ openProblem: messageOf(error) });
    }
  });
}

export function openLastCase() {
  return openCase(lastCase);
}

/** @param {OpenCase} open */
async function getReady(open) {
  if (open.view.hasNewerDraft && open.view.draft === null) await fetchDraft(open);
  if (state.open === open) await ask("prepare", { case: open.image.number }).catch(complain);
}

/** @param {OpenCase} open */
export async function fetchDraft(open) {
  Object.assign(open, { isDrafting: true, draftProblem: "" });
  changed();
  try {
    let [isReady, draft] = [false, open.view.draft];
    while (!isReady && state.open === open) ({ isReady, draft } = await ask("draft", { case: open.image.number }));
    await inTurn(async () => {
      if (state.open !== open) return;
      const wasEmpty = !open.marks.length;
      await reload(open, draft);
      if (wasEmpty && open.field === null && !state.sketches.size) startAtFirstLesion(open);
    });
  } catch (error) {
    open.draftProblem = messageOf(error);
  }
  open.isDrafting = false;
  changed();
}

/** @param {OpenCase} open */
function startAtFirstLesion(open) {
  const first = open.marks.find((mark) => mark.state === "proposed" || mark.state === "accepted");
  if (first) open.cursor = [...first.centre];
}

/** @param {OpenCase} open @param {number | null} draft */
async function reload(open, draft) {
  const selected = open.selected?.key ?? null;
  show(open, { ...(await ask("view", { case: open.image.number, draft })), selected });
}

/** @param {OpenCase} open @param {View} view */
function show(open, view) {
  const known = new Map([...open.predicted, ...open.marks, ...view.marks].map((mark) => [mark.key, mark]));
  const marksOf = (/** @type {string[]} */ keys) => keys.flatMap((key) => known.get(key) ?? []);
  const order = view.hasMask ? CHECKING_ORDER : REVIEW_ORDER;
  const rank = (/** @type {Mark} */ mark) => order.indexOf(mark.state);
  open.view = view;
  open.marks = marksOf(view.listed).toSorted((first, second) => rank(first) - rank(second));
  open.predicted = marksOf(view.predicted);
  open.selected = open.marks.find((mark) => mark.key === view.selected) ?? null;
  changed();
}

/**
 * Edits the case that is on the screen now.
 * @param {(open: OpenCase) => object | null} build It is called when the earlier edits are done.
 * @param {(open: OpenCase) => unknown} [afterwards] Only if the edit was saved, and before the next one is built.
 */
export async function edit(build, afterwards) {
  const { open } = state;
  if (!open) return;
  const failuresBefore = failures;
  update({ unsavedEdits: state.unsavedEdits + 1 });
  await inTurn(async () => {
    const { changes, draft } = open.view;
    const body = { case: open.image.number, changes, draft, edit: build(open) };
    try {
      // What was done in the belief that an earlier edit had been saved, such as approving, must not go through.
      if (!body.edit || failures !== failuresBefore) return;
      show(open, await ask("edit", body));
      setAlarm("saving", "");
      if (state.open === open) afterwards?.(open);
    } catch (error) {
      await explainFailure(error, open);
    } finally {
      update({ unsavedEdits: state.unsavedEdits - 1 });
    }
  });
}

/** @param {unknown} error @param {OpenCase} open */
async function explainFailure(error, open) {
  const status = error instanceof ServerError ? error.status : 0;
  if (status === REFUSED) return complain(error);
  failures++;
  setAlarm("saving", `Your last edit was not saved. ${messageOf(error)}`);
  if (status === CONFLICT) await reload(open, open.view.draft);
}

/** Learns what the training, and any other tab, has done. */
export async function poll() {
  const { open, overview: before } = state;
  const changesBefore = open?.view.changes ?? 0;
  const answer = await ask("progress", { stamp }, AbortSignal.timeout(SILENCE_MS));
  const overview = answer.overview ?? before;
  stamp = answer.stamp;
  const isNews =
    answer.overview || answer.training.isRunning || JSON.stringify(answer.training) !== JSON.stringify(state.training);
  if (isNews) update({ overview, training: answer.training });
  if (!open || !overview || state.open !== open) return;
  const hasNewModel = before !== null && overview.model !== before.model;
  const changes = overview.changes[open.image.number] ?? 0;
  if (!hasNewModel && changes <= changesBefore) return;
  void inTurn(async () => {
    const wasChangedElsewhere = changes > open.view.changes;
    if (state.open !== open || !(hasNewModel || wasChangedElsewhere)) return;
    await reload(open, open.view.draft);
    toast(
      wasChangedElsewhere
        ? "This case was changed in another tab, and is shown as it is now."
        : "A new model is ready.",
    );
    if (hasNewModel) void getReady(open);
  });
}
