// Everything that a key does, once. The buttons and the list of keys are made from this table.
/** @import { Tool } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
import { stepCase } from "./case_list.js";
import { addClass } from "./class_list.js";
import { byId } from "./dom.js";
import { trainOrStop } from "./learning_panel.js";
import { clamp, counted } from "./numbers.js";
import { approve, chooseClass, decide, lesionsToApprove, skip, stepLesion } from "./review.js";
import { edit, fetchDraft, openLastCase } from "./session.js";
import { isCandidate, state, update } from "./state.js";
import { chooseTool, closePolygon, dropLastCorner, dropPolygon, hasPolygon } from "./tools.js";
import { showVersions } from "./versions.js";
import { activePlane, largePlane, nextLargePlane, scroll, showWhole, sweep, zoom } from "./viewer.js";
import { nextChannel, nextWindow } from "./windowing.js";

const ZOOM_STEP = 1.5;
const WIDEST_BRUSH = 301;

/**
 * @typedef {object} Command
 * @property {string[]} keys As `KeyboardEvent.key`, in lower case if a letter, after "Ctrl+" and "Shift+".
 * @property {string} help
 * @property {(key: string) => unknown} run
 * @property {() => string} [label] Of its button, if it has one.
 * @property {() => unknown} [isEnabled]
 * @property {() => unknown} [isShown]
 * @property {() => boolean} [isOn]
 * @property {boolean} [repeats] Whether holding the key down repeats it.
 */

/** @param {(open: OpenCase) => unknown} run */
const onCase = (run) => () => state.open && run(state.open);

/** @param {Tool} tool @param {string} key @param {string} label @param {string} help @returns {Command} */
function toolCommand(tool, key, label, help) {
  return { keys: [key], help, label: () => label, run: () => chooseTool(tool), isOn: () => state.tool === tool };
}

/** @param {"showsOutlines" | "showsFaint" | "showsPrediction" | "showsOnePlane" | "isSmooth"} name */
const toggling = (name) => () => update({ [name]: !state[name] });

/** @param {string} key */
function resizeBrush(key) {
  const step = Math.ceil(state.brushWidth / 5) * (key === "]" ? 1 : -1);
  update({ brushWidth: clamp(state.brushWidth + step, 1, WIDEST_BRUSH) });
}

function approvalLabel() {
  const { open } = state;
  if (!open) return "Approve";
  if (open.view.status === "approved") return "Next case";
  const count = lesionsToApprove(open);
  return count ? `Approve ${counted(count, "lesion")}` : "Approve as healthy";
}

/** @param {OpenCase} open */
function toggleComplete(open) {
  const region = largePlane(open).visible(open);
  return edit(() => ({ kind: "complete", region }));
}

const canDecide = onCase((open) => open.selected || open.marks.some(isCandidate));

/** @type {Record<string, Record<string, Command>>} */
export const COMMANDS = {
  Review: {
    nextLesion: {
      keys: ["ArrowRight", "d"],
      help: "Next lesion",
      label: () => "Next",
      repeats: true,
      run: onCase((open) => stepLesion(open, 1)),
    },
    lastLesion: {
      keys: ["ArrowLeft"],
      help: "Previous lesion",
      repeats: true,
      run: onCase((open) => stepLesion(open, -1)),
    },
    accept: {
      keys: ["a"],
      help: "Accept it",
      label: () => "Accept",
      isEnabled: canDecide,
      run: () => decide("accept"),
    },
    reject: {
      keys: ["r"],
      help: "Reject it: it is no lesion",
      label: () => "Reject",
      isEnabled: canDecide,
      run: () => decide("reject"),
    },
    rejectRest: {
      keys: ["Shift+r"],
      help: "Reject all that are left to review",
      run: () => edit(() => ({ kind: "reject the rest" }), showWhole),
    },
    chooseClass: {
      keys: [..."123456789"],
      help: "Accept it as this class, and draw in that",
      run: (key) => chooseClass(Number(key)),
    },
    remove: {
      keys: ["Delete", "Backspace"],
      help: "Remove it",
      run: () => (hasPolygon() ? dropLastCorner() : decide("remove")),
    },
    deselect: {
      keys: ["Escape"],
      help: "Select nothing",
      run: onCase((open) => (hasPolygon() ? dropPolygon() : Object.assign(open, { selected: null }))),
    },
    complete: {
      keys: ["m"],
      help: "This view is complete, or is not",
      label: () => "Complete",
      run: onCase(toggleComplete),
    },
  },
  Cases: {
    approve: {
      keys: ["Enter"],
      help: "Approve, and go on",
      label: approvalLabel,
      // An empty case must not pass as healthy just because its draft is still on the way.
      isEnabled: onCase((open) => !open.isDrafting || open.marks.length || open.view.hasMask || hasPolygon()),
      run: onCase((open) => (hasPolygon() ? closePolygon() : approve(open))),
    },
    skip: { keys: ["x"], help: "Go on without approving", run: skip },
    nextCase: { keys: ["n", "PageDown"], help: "Next case in the list", repeats: true, run: () => stepCase(1) },
    previousCase: { keys: ["p", "PageUp"], help: "Previous case in the list", repeats: true, run: () => stepCase(-1) },
    back: { keys: ["q"], help: "Back to the case before", run: openLastCase },
    search: { keys: ["/"], help: "Find a case", run: () => byId("search").focus() },
    history: { keys: ["y"], help: "Earlier versions", label: () => "Versions", run: onCase(showVersions) },
  },
  Tools: {
    click: toolCommand("click", "c", "Click", "Outline by a click or a box"),
    brush: toolCommand("brush", "b", "Brush", "Brush"),
    eraser: toolCommand("eraser", "e", "Erase", "Eraser"),
    polygon: toolCommand("polygon", "g", "Polygon", "Polygon, or freehand"),
    move: toolCommand("move", "v", "Move", "Pan, and move the other planes"),
    brushWidth: { keys: ["[", "]"], help: "Thinner or thicker brush", repeats: true, run: resizeBrush },
    undo: {
      keys: ["z", "Ctrl+z"],
      help: "Undo",
      label: () => "Undo",
      isEnabled: onCase((open) => open.view.canUndo || state.unsavedEdits),
      run: () => edit(() => ({ kind: "undo" })),
    },
    redo: {
      keys: ["Shift+z", "Ctrl+Shift+z", "Ctrl+y"],
      help: "Redo",
      label: () => "Redo",
      isEnabled: onCase((open) => open.view.canRedo || state.unsavedEdits),
      run: () => edit(() => ({ kind: "redo" })),
    },
    addClass: { keys: ["0"], help: "Add a class", label: () => "New class", run: addClass },
  },
  View: {
    slice: {
      keys: ["ArrowUp", "ArrowDown"],
      help: "Previous or next slice",
      repeats: true,
      run: (key) => state.open && scroll(state.open, activePlane(state.open).axis, key === "ArrowUp" ? -1 : 1),
    },
    zoom: {
      keys: ["+", "-", "="],
      help: "Zoom",
      repeats: true,
      run: (key) => state.open && zoom(state.open, activePlane(state.open), key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP),
    },
    fit: { keys: ["f"], help: "Show the whole image", label: () => "Fit", run: onCase(showWhole) },
    sweep: { keys: ["s"], help: "Search the image part by part", run: onCase(sweep) },
    hide: {
      keys: ["h"],
      help: "Hide the outlines",
      label: () => "Hide",
      isOn: () => !state.showsOutlines,
      run: toggling("showsOutlines"),
    },
    faint: { keys: ["u"], help: "Hide candidates under the threshold", run: toggling("showsFaint") },
    window: { keys: ["w"], help: "Next window, or local contrast", run: onCase((open) => nextWindow(open.image)) },
    channel: { keys: ["k"], help: "Next channel", run: onCase((open) => nextChannel(open.image)) },
    largePlane: { keys: ["l"], help: "Make the next plane the large one", run: nextLargePlane },
    onePlane: { keys: ["Shift+l"], help: "Show it alone", run: toggling("showsOnePlane") },
    smooth: { keys: ["i"], help: "Show the pixels unsmoothed", run: toggling("isSmooth") },
    help: {
      keys: ["?"],
      help: "This list",
      label: () => "Keys",
      run: () => byId("help", HTMLDialogElement).showModal(),
    },
  },
  Model: {
    train: {
      keys: ["t"],
      help: "Train, or stop training",
      label: () => (state.training?.isRunning ? "Stop" : "Train"),
      run: trainOrStop,
    },
    newerDraft: {
      keys: ["j"],
      help: "Take the newer model's draft",
      label: () => "Newer draft",
      isShown: onCase((open) => open.view.hasNewerDraft && !open.isDrafting),
      run: onCase(fetchDraft),
    },
    compare: {
      keys: ["o"],
      help: "Show the prediction over a mask",
      label: () => "Prediction",
      isShown: onCase((open) => open.view.hasMask && open.predicted.length),
      isOn: () => state.showsPrediction,
      run: toggling("showsPrediction"),
    },
  },
};
