// The training's progress, and the curve that tells when to stop labelling.
/** @import { Overview, Training } from "./types.js" */
import { byId, refill, setText } from "./dom.js";
import { counted } from "./numbers.js";
import { ask } from "./server.js";
import { openCase, poll } from "./session.js";
import { state } from "./state.js";

const PLOT = { left: 22, right: 214, top: 6, bottom: 78 };
const LEAST_PLACES = 10;
const afresh = byId("afresh", HTMLInputElement);

export async function trainOrStop() {
  const budget_s = Number(byId("budget", HTMLSelectElement).value);
  await (state.training?.isRunning ? ask("stop") : ask("train", { budget_s, afresh: afresh.checked }));
  afresh.checked = false;
  await poll();
}

export function paintLearningPanel() {
  const { overview, training } = state;
  if (!overview || !training) return;
  const curve = byId("curve", SVGSVGElement);
  curve.toggleAttribute("hidden", !overview.curve.length);
  refill(curve, overview.curve, () => curveParts(overview.curve));
  setText(byId("recent"), recentText(overview));
  byId("afresh-row").hidden = !overview.model || training.isRunning;
  const bar = Object.assign(byId("training-bar", HTMLProgressElement), { hidden: !training.isRunning });
  if (training.expectedS) bar.value = training.elapsedS / training.expectedS;
  else bar.removeAttribute("value");
  const note = Object.assign(byId("training-note"), { title: overview.model ?? "" });
  setText(note, trainingText(overview, training));
  note.classList.toggle("problem", Boolean(training.problem));
}

/** @param {Overview} overview */
function recentText({ recent, model }) {
  if (!recent)
    return model
      ? "Each draft that you approve is scored here, as it was before your corrections."
      : "It starts with the first model's drafts.";
  const dice = recent.dice === null ? "" : `Dice ${recent.dice.toFixed(2)}, `;
  const lesions = `${recent.found} of ${counted(recent.lesions, "lesion")} found`;
  return `Last ${counted(recent.cases, "case")}: ${dice}${lesions}, ${counted(recent.false_alarms, "false alarm")}.`;
}

/** @param {Overview} overview @param {Training} training */
function trainingText({ model }, { isRunning, stage, elapsedS, expectedS, problem, approvalsLeft }) {
  if (problem) return problem;
  if (isRunning) {
    const leftS = Math.round((expectedS ?? 0) - elapsedS);
    return leftS > 0
      ? `${stage}: ${Math.floor(leftS / 60)}:${String(leftS % 60).padStart(2, "0")} left. Keep labelling.`
      : `${stage}…`;
  }
  if (!model) return "No model yet. Label two or three cases, then train.";
  const name = `Model: ${model.split(/[\\/]/).slice(-2).join("/")}.`;
  return approvalsLeft ? `${name} It trains again after ${counted(approvalsLeft, "more approval")}.` : name;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** A dot for each case, and the mean of the last few as a line. @param {Overview["curve"]} curve */
function curveParts(curve) {
  const xOf = (/** @type {number} */ position) =>
    PLOT.left + ((PLOT.right - PLOT.left) * (position + 0.5)) / Math.max(curve.length, LEAST_PLACES);
  const yOf = (/** @type {number} */ dice) => PLOT.bottom + (PLOT.top - PLOT.bottom) * dice;
  const grid = [0, 0.5, 1].flatMap((dice) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: yOf(dice), y2: yOf(dice) }),
    shape("text", { x: 0, y: yOf(dice) + 3 }, dice.toFixed(1)),
  ]);
  const dots = curve.flatMap(({ case: number, dice }, position) => {
    if (dice === null) return [];
    const title = shape("title", {}, `${state.names[number]}: Dice ${dice.toFixed(2)}`);
    const dot = shape("circle", { cx: xOf(position), cy: yOf(dice), r: 2.2 }, title);
    dot.addEventListener("click", () => openCase(number));
    return [dot];
  });
  const points = curve.flatMap(({ meanDice }, position) => (meanDice === null ? [] : [xOf(position), yOf(meanDice)]));
  return [...grid, ...dots, shape("polyline", { points: points.join(" ") })];
}
