// How a mark's outline looks, in the planes and in the list alike.
/** @import { Mark } from "./types.js" */
import { classOf } from "./state.js";

/** @typedef {{colour: string, dash: number[], width: number}} Look */

/** @type {Look} */
export const PREDICTED = { colour: "#ff6bdf", dash: [], width: 1 };

/** @param {Mark} mark @returns {Look} */
export function lookOf(mark) {
  switch (mark.state) {
    case "proposed":
      return { colour: "#ffc94d", dash: [6, 3], width: 1.5 };
    case "faint":
      return { colour: "#d9e2ff", dash: [2, 3], width: 1.25 };
    case "rejected":
      return { colour: "#ff6b6b", dash: [2, 4], width: 1 };
    default:
      return { colour: classOf(mark.classNumber).colour, dash: [], width: 1.5 };
  }
}

/**
 * A dark edge keeps the line visible on any tissue. Nothing is filled, since the tissue is what is judged.
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} path
 * @param {DOMMatrix} matrix From the path's units to the context's.
 * @param {Look} look
 */
export function strokeOutline(context, path, matrix, { colour, dash, width }) {
  const placed = new Path2D();
  placed.addPath(path, matrix);
  context.setLineDash(dash);
  Object.assign(context, { strokeStyle: "#0008", lineWidth: width + 1.5, lineCap: "butt" }).stroke(placed);
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke(placed);
  context.setLineDash([]);
}

/** @param {number} x @param {number} y @param {number} radius */
export function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
