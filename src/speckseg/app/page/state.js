// All that the page shows. Whoever changes it calls `changed`, and everything is drawn again at the next frame.
/** @import { Axis, CaseImage, Mark, Overview, Pair, Tool, Training, View, Voxel } from "./types.js" */

/**
 * @typedef {object} OpenCase
 * @property {CaseImage} image
 * @property {View} view
 * @property {Mark[]} marks In the order of review.
 * @property {Mark[]} predicted
 * @property {Mark | null} selected
 * @property {Voxel} cursor Where the three planes cross.
 * @property {number | null} field The length that a plane shows across its shorter side. Null shows the whole.
 * @property {boolean} isDrafting
 * @property {string} draftProblem
 */

/**
 * @typedef {object} Sketch A stroke, box or polygon that is being drawn, or is on its way to the server.
 * @property {"stroke" | "box" | "polygon"} kind
 * @property {Axis} axis
 * @property {number} index
 * @property {Pair[]} points
 * @property {boolean} erases
 */

export const state = {
  names: /** @type {string[]} */ ([]),
  overview: /** @type {Overview | null} */ (null),
  training: /** @type {Training | null} */ (null),
  caseNumber: 0,
  /** Null while the case is being read, or if it cannot be. */
  open: /** @type {OpenCase | null} */ (null),
  openProblem: "",
  unsavedEdits: 0,
  tool: /** @type {Tool} */ ("click"),
  classNumber: 1,
  /** In voxels of the finest axis. */
  brushWidth: 5,
  sketches: /** @type {Set<Sketch>} */ (new Set()),
  pointer: /** @type {{axis: Axis, point: Pair} | null} */ (null),
  /** Null shows three channels as colours. */
  channel: /** @type {number | null} */ (null),
  window: /** @type {Pair} */ ([0, 255]),
  /** Empty for one that was set by dragging. */
  windowName: "",
  largeAxis: /** @type {Axis} */ (0),
  showsOnePlane: false,
  showsOutlines: true,
  showsFaint: true,
  showsPrediction: true,
  isSmooth: true,
};

/** @type {(() => void)[]} */
const painters = [];
let isDue = false;

/** @param {(() => void)[]} more */
export function onChange(...more) {
  painters.push(...more);
}

export function changed() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    for (const paint of painters) paint();
  });
}

/** @param {Partial<typeof state>} values */
export function update(values) {
  Object.assign(state, values);
  changed();
}

/** @param {OpenCase} open */
export function visibleMarks(open) {
  return state.showsFaint ? open.marks : open.marks.filter((mark) => mark.state !== "faint");
}

/** @param {Mark} mark */
export function isCandidate(mark) {
  return mark.state === "proposed" || mark.state === "faint";
}

/** @param {number} number */
export function classOf(number) {
  return state.overview?.classes[number - 1] ?? { name: "", colour: "#ffffff" };
}

/** @param {CaseImage} image */
export function isVolume(image) {
  return image.shape[0] > 1;
}

/** @param {CaseImage} image */
export function finestSpacing(image) {
  return Math.min(...image.spacing.slice(isVolume(image) ? 0 : 1));
}

/** In the image's unit. @param {CaseImage} image */
export function brushRadius(image) {
  return (state.brushWidth * finestSpacing(image)) / 2;
}
