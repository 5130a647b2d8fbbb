// Draws a plane: its slice, the marks on it, and what is being drawn.
/** @import { Mark, Pair } from "./types.js" */
/** @import { OpenCase, Sketch } from "./state.js" */
/** @import { Plane } from "./plane.js" */
/** @import { Look } from "./outlines.js" */
import { contextOf } from "./dom.js";
import { circle, lookOf, PREDICTED, strokeOutline } from "./outlines.js";
import { paintCaptions, paintMap } from "./plane_guides.js";
import { sectionOf } from "./sections.js";
import { plainShading, shadingOf } from "./shading.js";
import { brushRadius, classOf, isVolume, state, visibleMarks } from "./state.js";
import { stepFor, tileOf } from "./tiles.js";

const TILE_SIDE = 512;
const SLICES_AHEAD = [1, -1, 2, -2];
const RINGED_BELOW_PX = 9;
const RING_RADIUS_PX = 8;
const AS_IT_IS = new DOMMatrix();

/** @param {Plane} plane @param {OpenCase} open @param {boolean} isLarge */
export function paintPlane(plane, open, isLarge) {
  const matrix = plane.matrix(open);
  const index = open.cursor[plane.axis];
  const wanted = squaresInView(plane, open).map((square) => tileOf(open.image, { ...square, index }));
  const sharp = wanted.filter((tile) => tile !== undefined);
  const isSharp = sharp.length === wanted.length;
  const whole = tileOf(open.image, { ...wholeSquare(plane, open), index }, isSharp || !isVolume(open.image));
  const tiles = whole && !isSharp ? [whole, ...sharp] : sharp;
  // The last slice stays, with its own outlines, until the next has come.
  if (tiles.length || plane.shown.open !== open) plane.shown = { open, index, tiles, isSharp };
  if (isSharp && isLarge) fetchAhead(plane, open);

  const sources = [...sourcesOf(plane, open), matrix.toString(), isLarge, whole];
  const isDrawn = sources.length === plane.drawnFrom.length && sources.every((one, at) => one === plane.drawnFrom[at]);
  if (isDrawn) return;
  plane.drawnFrom = sources;
  const context = clearedContext(plane);
  context.save();
  context.setTransform(context.getTransform().multiply(matrix));
  context.clip(rectangle([0, 0], plane.across(open.image.shape)));
  context.imageSmoothingEnabled = state.isSmooth;
  const [low, past] = plane.visible(open);
  const shading = shadingOf(plane.shown.tiles, plane.across(low), plane.across(past));
  for (const tile of plane.shown.tiles) tile.draw(context, shading);
  context.restore();
  if (state.showsOutlines) paintMarks(context, plane, open, matrix);
  for (const sketch of state.sketches) paintSketch(context, plane, open, sketch);
  paintBrush(context, plane, open, matrix);
  if (isLarge && whole && plane.isZoomed(open)) paintMap(context, plane, open, whole);
  paintCaptions(context, plane, open);
}

/** What a plane's picture depends on. Most changes leave most planes as they are. @param {Plane} plane @param {OpenCase} open */
function sourcesOf(plane, open) {
  const { pointer, sketches, tool } = state;
  const followsPointer = pointer?.axis === plane.axis && tool !== "click" && tool !== "move";
  return [
    ...[plane.width, plane.height, devicePixelRatio, plane.shown.index, plane.shown.isSharp, plane.shown.tiles[0]],
    ...[open.view, open.selected, state.overview?.classes, state.window, state.windowName, state.isSmooth],
    ...[state.showsOutlines, state.showsFaint, state.showsPrediction, state.brushWidth, state.classNumber, tool],
    ...[followsPointer && pointer, ...sketches.values().map(({ points }) => points.at(-1))],
  ];
}

/** Its units are CSS pixels. @param {Plane} plane */
function clearedContext({ canvas, width, height }) {
  const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = contextOf(canvas);
  context.reset();
  context.scale(size.width / width, size.height / height);
  return context;
}

/** @param {Plane} plane @param {OpenCase} open */
function wholeSquare(plane, open) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(Math.max(...plane.across(open.image.shape)) / TILE_SIDE)));
  return { axis: plane.axis, top: 0, left: 0, side: TILE_SIDE, step };
}

/** @param {Plane} plane @param {OpenCase} open */
function squaresInView(plane, open, centre = plane.centre) {
  const matrix = plane.matrix(open, centre);
  const whole = wholeSquare(plane, open);
  const step = Math.min(whole.step, stepFor(1 / (Math.max(matrix.a, matrix.d) * devicePixelRatio)));
  const reach = TILE_SIDE * step;
  const [low, past] = plane.visible(open, centre);
  const squares = [];
  for (let top = low[plane.rows] - (low[plane.rows] % reach); top < past[plane.rows]; top += reach) {
    for (let left = low[plane.columns] - (low[plane.columns] % reach); left < past[plane.columns]; left += reach) {
      squares.push({ ...whole, top, left, step });
    }
  }
  return squares;
}

/** The neighbouring slices, and the next part of a search. @param {Plane} plane @param {OpenCase} open */
function fetchAhead(plane, open) {
  const current = open.cursor[plane.axis];
  const indices = SLICES_AHEAD.map((offset) => current + offset).filter(
    (index) => index >= 0 && index < open.image.shape[plane.axis],
  );
  const squares = [
    ...(plane.upcoming ? squaresInView(plane, open, plane.upcoming) : []).map((square) => ({
      ...square,
      index: current,
    })),
    ...indices.flatMap((index) => squaresInView(plane, open).map((square) => ({ ...square, index }))),
  ];
  // One at a time, which leaves room for the tiles that are needed now.
  for (const square of squares) {
    const tile = tileOf(open.image, square);
    if (!tile) break;
    if (!tile.isShaded) tile.shade(plainShading());
  }
}

/** @param {Pair} first @param {Pair} second */
function rectangle([top, left], [bottom, right]) {
  const path = new Path2D();
  path.rect(left, top, right - left, bottom - top);
  return path;
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {OpenCase} open @param {DOMMatrix} matrix */
function paintMarks(context, plane, open, matrix) {
  const { axis, shown } = plane;
  for (const [low, past] of open.view.complete) {
    if (shown.index < low[axis] || shown.index >= past[axis]) continue;
    strokeOutline(context, rectangle(plane.across(low), plane.across(past)), matrix, {
      colour: "#4db8ff",
      dash: [],
      width: 2,
    });
  }
  const paint = (/** @type {Mark} */ mark, /** @type {Look} */ look) => {
    const section = sectionOf(mark, open.image.shape, axis, shown.index);
    if (!section) return;
    const { x, y } = matrix.transformPoint({
      x: section.left + section.width / 2,
      y: section.top + section.height / 2,
    });
    const isTiny = Math.max(section.width * matrix.a, section.height * matrix.d) < RINGED_BELOW_PX;
    // An outline would hide a speck, and be overlooked itself.
    if (isTiny) strokeOutline(context, circle(x, y, RING_RADIUS_PX + (look === PREDICTED ? 3 : 0)), AS_IT_IS, look);
    else strokeOutline(context, section.path, matrix, look);
  };
  for (const mark of visibleMarks(open)) {
    const look = lookOf(mark);
    paint(mark, mark === open.selected ? { ...look, width: look.width + 1 } : look);
  }
  if (state.showsPrediction && open.view.hasMask) for (const mark of open.predicted) paint(mark, PREDICTED);
  if (open.selected) paintClicks(context, plane, open.selected, matrix);
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {Mark} mark @param {DOMMatrix} matrix */
function paintClicks(context, plane, mark, matrix) {
  for (const voxel of [...mark.inside, ...mark.outside].filter((one) => one[plane.axis] === plane.shown.index)) {
    const [row, column] = plane.across(voxel);
    const { x, y } = matrix.transformPoint({ x: column + 0.5, y: row + 0.5 });
    const colour = mark.inside.includes(voxel) ? "#ffffff" : "#ff6b6b";
    strokeOutline(context, circle(x, y, 1), AS_IT_IS, { colour, dash: [], width: 2 });
  }
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {OpenCase} open @param {Sketch} sketch */
function paintSketch(context, plane, open, { kind, axis, index, points, erases }) {
  const [first] = points;
  if (!first || axis !== plane.axis || index !== plane.shown.index) return;
  const colour = erases ? "#ff6b6b" : classOf(state.classNumber).colour;
  const matrix = plane.matrix(open);
  const next = kind === "polygon" && state.pointer?.axis === axis ? [state.pointer.point] : [];
  const line = new Path2D();
  for (const [row, column] of [first, ...points, ...next]) {
    const { x, y } = matrix.transformPoint({ x: column, y: row });
    line.lineTo(x, y);
  }
  if (kind === "stroke") {
    const lineWidth = 2 * brushRadius(open.image) * plane.scale(open);
    Object.assign(context, { strokeStyle: `${colour}70`, lineWidth, lineCap: "round", lineJoin: "round" }).stroke(line);
    return;
  }
  const look = { colour, dash: [], width: 1.5 };
  if (kind === "box") return strokeOutline(context, rectangle(first, points.at(-1) ?? first), matrix, look);
  const start = matrix.transformPoint({ x: first[1], y: first[0] });
  line.addPath(circle(start.x, start.y, 4));
  strokeOutline(context, line, AS_IT_IS, look);
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {OpenCase} open @param {DOMMatrix} matrix */
function paintBrush(context, plane, open, matrix) {
  if (state.pointer?.axis !== plane.axis || !["brush", "eraser"].includes(state.tool)) return;
  const [row, column] = state.pointer.point;
  const { x, y } = matrix.transformPoint({ x: column, y: row });
  const colour = state.tool === "eraser" ? "#ff6b6b" : classOf(state.classNumber).colour;
  strokeOutline(context, circle(x, y, brushRadius(open.image) * plane.scale(open)), AS_IT_IS, {
    colour,
    dash: [],
    width: 1,
  });
}
