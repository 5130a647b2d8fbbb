// The linked planes, and the ways of moving through an image.
/** @import { Axis, Mark, Pair, Voxel } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
import { byId, setText } from "./dom.js";
import { toast } from "./notices.js";
import { clamp } from "./numbers.js";
import { Plane } from "./plane.js";
import { placeCrosshair } from "./plane_guides.js";
import { paintPlane } from "./plane_painting.js";
import { changed, finestSpacing, isVolume, state, update } from "./state.js";

const FIELD_IN_DIAMETERS = 5;
const LEAST_REVIEW_FIELD_VOXELS = 72;
const LEAST_FIELD_VOXELS = 8;
const SWEEP_SHARE = 0.9;

/** @type {[Plane, Plane, Plane]} */
export const planes = [new Plane(0), new Plane(1), new Plane(2)];
const container = byId("planes");
container.append(...planes.map((plane) => plane.frame));
const resizing = new ResizeObserver(changed);
for (const plane of planes) resizing.observe(plane.canvas);

/** @param {OpenCase} open */
export function largePlane(open) {
  return planes[isVolume(open.image) ? state.largeAxis : 0];
}

/** The one that keys act on: under the pointer, or else the large one. @param {OpenCase} open */
export function activePlane(open) {
  const pointed = state.pointer && planes[state.pointer.axis];
  return pointed?.width ? pointed : largePlane(open);
}

export function paintViewer() {
  const { open } = state;
  const waiting = byId("waiting");
  waiting.hidden = open !== null;
  waiting.classList.toggle("problem", Boolean(state.openProblem));
  setText(waiting, state.openProblem || "Reading the image…");
  if (!open) return;
  const large = largePlane(open);
  container.classList.toggle("three", isVolume(open.image) && !state.showsOnePlane);
  container.classList.toggle("busy", state.unsavedEdits > 0);
  container.dataset.tool = state.tool;
  for (const plane of planes) plane.frame.classList.toggle("large", plane === large);
  for (const plane of new Set([large, ...planes])) {
    Object.assign(plane, { width: plane.canvas.clientWidth, height: plane.canvas.clientHeight });
    if (plane.width && plane.height) paintPlane(plane, open, plane === large);
  }
  for (const plane of planes.filter(({ width }) => width)) placeCrosshair(plane, open);
}

/** @param {OpenCase} open @param {Voxel} voxel @param {Plane} [still] The plane that was clicked must not move. */
export function moveCursor(open, voxel, still) {
  open.cursor = [...voxel];
  for (const plane of planes) {
    const [row, column] = plane.across(voxel);
    if (plane !== still) plane.centreOn(open, [row + 0.5, column + 0.5]);
  }
  changed();
}

/** @param {OpenCase} open @param {Axis} axis @param {number} slices */
export function scroll(open, axis, slices) {
  open.cursor[axis] = clamp(open.cursor[axis] + slices, 0, open.image.shape[axis] - 1);
  changed();
}

/** About a place on the plane's canvas. @param {OpenCase} open @param {Plane} plane @param {number} factor */
export function zoom(open, plane, factor, x = plane.width / 2, y = plane.height / 2) {
  const whole = plane.wholeField(open);
  const [row, column] = plane.pointAt(open, x, y);
  if (open.field === null) moveCursor(open, open.cursor);
  const field = Math.max(Math.min(open.field ?? whole, whole) / factor, LEAST_FIELD_VOXELS * finestSpacing(open.image));
  open.field = field < whole ? field : null;
  const { a: pxAColumn, d: pxARow } = plane.matrix(open);
  plane.centreOn(open, [row - (y - plane.height / 2) / pxARow, column - (x - plane.width / 2) / pxAColumn]);
  changed();
}

/** @param {OpenCase} open @param {Plane} plane @param {number} rightPx @param {number} downPx */
export function pan(open, plane, rightPx, downPx) {
  plane.centreOn(open, plane.pointAt(open, plane.width / 2 - rightPx, plane.height / 2 - downPx));
  changed();
}

/** @param {OpenCase} open */
export function showWhole(open) {
  open.field = null;
  changed();
}

/** Enlarged, with enough around it to judge it by. @param {OpenCase} open @param {Mark} mark */
export function showMark(open, mark) {
  open.field = Math.max(FIELD_IN_DIAMETERS * mark.diameter, LEAST_REVIEW_FIELD_VOXELS * finestSpacing(open.image));
  moveCursor(open, mark.centre);
}

/** On to the next part of the large plane, in reading order, so that no corner is left out. @param {OpenCase} open */
export function sweep(open) {
  const plane = largePlane(open);
  const startsAnew = !plane.isZoomed(open);
  if (startsAnew) zoom(open, plane, 3);
  const centre = partAfter(open, plane, startsAnew ? null : plane.centre);
  if (centre) {
    plane.centreOn(open, centre);
    plane.upcoming = partAfter(open, plane, centre);
  } else {
    showWhole(open);
    toast("That was the last part.");
  }
  changed();
}

/** Null is before the first part, and after the last. @param {OpenCase} open @param {Plane} plane @param {Pair | null} centre @returns {Pair | null} */
function partAfter(open, plane, centre) {
  const { a: pxAColumn, d: pxARow } = plane.matrix(open);
  const [rows, columns] = plane.across(open.image.shape);
  const [height, width] = [Math.min(plane.height / pxARow, rows), Math.min(plane.width / pxAColumn, columns)];
  if (!centre) return [height / 2, width / 2];
  const [row, column] = centre;
  if (column < columns - width / 2) return [row, Math.min(column + SWEEP_SHARE * width, columns - width / 2)];
  return row < rows - height / 2 ? [Math.min(row + SWEEP_SHARE * height, rows - height / 2), width / 2] : null;
}

export function nextLargePlane() {
  update({ largeAxis: /** @type {Axis} */ ((state.largeAxis + 1) % 3), pointer: null });
}
