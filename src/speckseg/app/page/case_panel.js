// The words around the image: the case's status, the selected lesion, the tool's hints and the pointer's value.
/** @import { OpenCase } from "./state.js" */
import { STATUS_NAMES, statusDot } from "./case_list.js";
import { byId, make, refill, setText } from "./dom.js";
import { hasAlarm } from "./notices.js";
import { counted, rounded } from "./numbers.js";
import { classOf, isCandidate, isVolume, state } from "./state.js";
import { planes } from "./viewer.js";

const ORIGINS = {
  model: "from the model",
  annotation: "from the annotations",
  click: "by clicks",
  drawing: "drawn",
  file: "from the mask",
};
const HINTS = {
  click: { Click: "outlines", "Shift-click": "adds", "Right-click": "cuts", Drag: "a box", "Space-drag": "pans" },
  brush: { Drag: "paints", "Alt-drag": "erases", "[ ]": "size", "Space-drag": "pans" },
  eraser: { Drag: "erases", "[ ]": "size", "Space-drag": "pans" },
  polygon: { Click: "corners", Drag: "freehand", Enter: "closes", Esc: "cancels", Alt: "erases" },
  move: { Drag: "pans", Click: "moves the other planes", "Right-drag": "window" },
};

export function paintCasePanel() {
  const { open } = state;
  const name = state.names[state.caseNumber] ?? "";
  setText(Object.assign(byId("case-name"), { title: name }), name);
  setText(byId("saved"), hasAlarm() ? "Not saved" : state.unsavedEdits ? "Saving…" : "Saved");
  const status = open ? statusText(open) : "";
  refill(byId("status"), status, () => (open ? [statusDot(open.view.status), status] : []));
  const note = open ? noteText(open) : "";
  const noteLine = Object.assign(byId("case-note"), { hidden: !note });
  noteLine.classList.toggle("problem", Boolean(open?.draftProblem));
  setText(noteLine, note);
  const [headline, detail] = open ? selectedText(open) : ["", ""];
  refill(byId("selected"), [headline, detail], () => [headline, make("small", {}, detail)]);
  refill(byId("hint"), state.tool, () =>
    Object.entries(HINTS[state.tool]).flatMap(([gesture, effect]) => [make("b", {}, gesture), ` ${effect}`]),
  );
  setText(byId("readout"), open ? pointerText(open) : "");
}

/** @param {OpenCase} open */
function statusText({ view, marks }) {
  if (view.status === "partial" && view.hasMask) return "Changed since approval";
  const isHealthy = view.status === "approved" && !marks.some((mark) => mark.state === "accepted");
  return isHealthy ? "Approved as healthy" : STATUS_NAMES[view.status];
}

/** @param {OpenCase} open */
function noteText({ view, isDrafting, draftProblem }) {
  if (isDrafting) return "The model is looking for lesions…";
  const seen = state.overview?.model && !view.draftIsFairTest ? " It may have learnt from this image." : "";
  const agreement = view.draftDice === null ? [] : [`Prediction (pink): Dice ${view.draftDice.toFixed(2)}.${seen}`];
  return draftProblem || [...agreement, ...view.warnings].join(" ");
}

/** @param {OpenCase} open @returns {[string, string]} */
function selectedText({ selected, image, marks }) {
  if (!selected) {
    const waiting = marks.filter(isCandidate).length;
    return ["No lesion is selected", waiting ? `${counted(waiting, "candidate")}. Press → to review.` : ""];
  }
  const { confidence, origin, voxels, diameter } = selected;
  const [depth, height, width] = image.spacing;
  const size = isVolume(image)
    ? `${rounded(voxels * depth * height * width)} ${image.unit}³`
    : `${rounded(voxels * height * width)} ${image.unit}²`;
  const source =
    confidence !== null && isCandidate(selected) ? `${Math.round(100 * confidence)}% sure` : ORIGINS[origin];
  const title =
    selected.state === "rejected"
      ? "Rejected"
      : classOf(selected.classNumber).name + (isCandidate(selected) ? "?" : "");
  return [`${title} · ${source}`, `${rounded(diameter)} ${image.unit} across, ${size}`];
}

/** @param {OpenCase} open */
function pointerText(open) {
  const { pointer } = state;
  if (!pointer || !planes[pointer.axis].holds(open, pointer.point)) return "";
  const values = planes[pointer.axis].shown.tiles
    .map((tile) => tile.valuesAt(pointer.point))
    .findLast(({ length }) => length);
  return values?.map(rounded).join(" ") ?? "";
}
