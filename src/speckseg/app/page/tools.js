// What the mouse does on a plane, with each tool.
/** @import { Pair, Tool } from "./types.js" */
/** @import { OpenCase, Sketch } from "./state.js" */
/** @import { Plane } from "./plane.js" */
import { toast } from "./notices.js";
import { sectionOf } from "./sections.js";
import { edit } from "./session.js";
import { brushRadius, changed, isVolume, state, update, visibleMarks } from "./state.js";
import { moveCursor, pan, planes, scroll, zoom } from "./viewer.js";
import { dragWindow } from "./windowing.js";

const DRAG_FROM_PX = 5;
const CLOSING_PX = 8;
const WHEEL_A_SLICE = 40;
const [MIDDLE, RIGHT] = [1, 2];

/**
 * @typedef {object} Gesture From pressing a button to letting it go.
 * @property {(point: Pair, rightPx: number, downPx: number) => void} [drag]
 * @property {(wasDragged: boolean) => void} [end]
 * @property {boolean} [startsAtOnce] Otherwise a trembling hand still makes a click.
 */

/** @type {{plane: Plane, sketch: Sketch} | null} */
let polygon = null;
let isSpaceDown = false;
let wheelTravel = 0;

/** @param {Tool} tool */
export function chooseTool(tool) {
  dropPolygon();
  update({ tool });
}

/** @param {boolean} isDown */
export function noteSpace(isDown) {
  isSpaceDown = isDown;
}

/** @param {Plane} plane @param {Sketch["kind"]} kind @param {Pair} point */
function newSketch(plane, kind, point, erases = false) {
  /** @type {Sketch} */
  const sketch = { kind, axis: plane.axis, index: plane.shown.index, points: [point], erases };
  state.sketches.add(sketch);
  return sketch;
}

/** The sketch stays on the screen until the saved result takes its place. @param {Sketch} sketch @param {object} fields */
async function send(sketch, fields) {
  const class_number = state.classNumber;
  state.showsOutlines = true;
  await edit((open) => ({ axis: sketch.axis, target: open.selected?.key, class_number, ...fields }));
  state.sketches.delete(sketch);
  changed();
}

/** The smallest, so that one inside another can be picked. @param {OpenCase} open @param {Plane} plane @param {Pair} point */
function markAt(open, plane, point, index = plane.shown.index) {
  return visibleMarks(open)
    .filter((mark) => mark.state !== "rejected" && sectionOf(mark, open.image.shape, plane.axis, index)?.holds(point))
    .toSorted((first, second) => first.voxels - second.voxels)[0];
}

/** @param {OpenCase} open @param {Plane} plane @param {Pair} point @param {"new" | "add" | "cut"} purpose */
function click(open, plane, point, purpose) {
  if (!plane.holds(open, point)) return;
  const voxel = plane.voxelAt(open, point);
  const class_number = state.classNumber;
  state.showsOutlines = true;
  moveCursor(open, voxel, plane);
  void edit(() => {
    const pointed = markAt(open, plane, point, voxel[plane.axis]);
    if (purpose === "new" && pointed) {
      open.selected = pointed;
      return null;
    }
    const target = { new: null, add: open.selected, cut: pointed }[purpose];
    if (target || purpose !== "cut")
      return { kind: "click", voxel, is_inside: purpose !== "cut", target: target?.key, class_number };
    toast("To cut a part away, click inside an outline.");
    return null;
  });
}

/** @param {OpenCase} open @param {Plane} plane @param {Pair} start @param {PointerEvent} event @returns {Gesture} */
function clickOrBox(open, plane, start, { shiftKey, altKey, ctrlKey }) {
  /** @type {Sketch | undefined} */
  let box;
  return {
    drag(point) {
      box ??= newSketch(plane, "box", start);
      box.points = [start, point];
    },
    end() {
      if (!box) return click(open, plane, start, altKey || ctrlKey ? "cut" : shiftKey ? "add" : "new");
      const corners = box.points.map((point) => plane.voxelAt(open, point));
      const middle = /** @type {Pair} */ (start.map((along, axis) => (along + Number(box?.points[1]?.[axis])) / 2));
      moveCursor(open, plane.voxelAt(open, middle), plane);
      void send(box, { kind: "box", corners, ...(shiftKey ? {} : { target: null }) });
    },
  };
}

/** @param {OpenCase} open @param {Plane} plane @param {Pair} start @param {boolean} erases @returns {Gesture} */
function stroke(open, plane, start, erases) {
  const sketch = newSketch(plane, "stroke", start, erases);
  const { index, points } = sketch;
  return {
    startsAtOnce: true,
    drag: (point) => void points.push(point),
    end: () => void send(sketch, { kind: "draw", index, points, erases, radius: brushRadius(open.image) }),
  };
}

/** Click by click, or in one drag. @param {OpenCase} open @param {Plane} plane @param {Pair} point @param {boolean} erases @returns {Gesture} */
function polygonCorner(open, plane, point, erases) {
  const isElsewhere = polygon?.plane !== plane || polygon.sketch.index !== plane.shown.index;
  if (!hasPolygon() || isElsewhere) dropPolygon();
  const isFirst = !polygon;
  polygon ??= { plane, sketch: newSketch(plane, "polygon", point, erases) };
  const { points } = polygon.sketch;
  const { a: pxAColumn, d: pxARow } = plane.matrix(open);
  const isNear = (/** @type {Pair} */ [row, column]) =>
    Math.hypot((row - point[0]) * pxARow, (column - point[1]) * pxAColumn) < CLOSING_PX;
  if (points.length > 2 && [...points.slice(0, 1), ...points.slice(-1)].some(isNear)) return { end: closePolygon };
  if (!isFirst) points.push(point);
  return { drag: (further) => void points.push(further), end: (wasDragged) => wasDragged && isFirst && closePolygon() };
}

export function hasPolygon() {
  return polygon !== null && state.sketches.has(polygon.sketch);
}

export function closePolygon() {
  if (!polygon || polygon.sketch.points.length < 3) return dropPolygon();
  const { sketch } = polygon;
  polygon = null;
  void send(sketch, { kind: "draw", index: sketch.index, points: sketch.points, erases: sketch.erases });
}

export function dropPolygon() {
  if (polygon) state.sketches.delete(polygon.sketch);
  polygon = null;
  changed();
}

export function dropLastCorner() {
  polygon?.sketch.points.pop();
  if (!polygon?.sketch.points.length) dropPolygon();
  changed();
}

/** @param {OpenCase} open @param {Plane} plane @param {PointerEvent} event @returns {Gesture} */
function gestureOf(open, plane, event) {
  const point = plane.pointAt(open, event.offsetX, event.offsetY);
  if (event.button === RIGHT && !event.ctrlKey) {
    return {
      drag: (_, rightPx, downPx) => dragWindow(rightPx, downPx),
      end: (wasDragged) => !wasDragged && state.tool === "click" && click(open, plane, point, "cut"),
    };
  }
  if (event.button === MIDDLE || isSpaceDown || state.tool === "move") {
    return {
      drag: (_, rightPx, downPx) => pan(open, plane, rightPx, downPx),
      end(wasDragged) {
        if (wasDragged) return;
        open.selected = markAt(open, plane, point) ?? null;
        moveCursor(open, plane.voxelAt(open, point), plane);
      },
    };
  }
  if (state.tool === "click") return clickOrBox(open, plane, point, event);
  if (state.tool === "polygon") return polygonCorner(open, plane, point, event.altKey);
  return stroke(open, plane, point, (state.tool === "eraser") !== event.altKey);
}

/** @param {Plane} plane @param {PointerEvent} pressed */
function followGesture(plane, pressed) {
  const { open } = state;
  if (!open || plane.shown.open !== open) return;
  pressed.preventDefault();
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  const gesture = gestureOf(open, plane, pressed);
  const following = new AbortController();
  let last = pressed;
  const onMove = (/** @type {PointerEvent} */ event) => {
    const [rightPx, downPx] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (last === pressed && !gesture.startsAtOnce && Math.hypot(rightPx, downPx) < DRAG_FROM_PX) return;
    gesture.drag?.(plane.pointAt(open, event.offsetX, event.offsetY), rightPx, downPx);
    last = event;
  };
  const onEnd = () => {
    following.abort();
    if (state.open === open) gesture.end?.(last !== pressed);
    changed();
  };
  plane.canvas.setPointerCapture(pressed.pointerId);
  plane.canvas.addEventListener("pointermove", onMove, following);
  plane.canvas.addEventListener("pointerup", onEnd, following);
  plane.canvas.addEventListener("pointercancel", onEnd, following);
  changed();
}

/** @param {Plane} plane @param {WheelEvent} event */
function turnWheel(plane, event) {
  const { open } = state;
  event.preventDefault();
  if (!open) return;
  const travel = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_A_SLICE);
  if (event.ctrlKey || event.metaKey || !isVolume(open.image)) {
    // A pinch comes in small steps, and a wheel's notch in one large one.
    const factor = Math.exp((-Math.sign(travel) * Math.min(Math.abs(travel), 25)) / 100);
    return zoom(open, plane, factor, event.offsetX, event.offsetY);
  }
  wheelTravel += travel;
  if (Math.abs(wheelTravel) < WHEEL_A_SLICE) return;
  scroll(open, plane.axis, Math.sign(wheelTravel));
  wheelTravel = 0;
}

for (const plane of planes) {
  const { canvas, axis } = plane;
  canvas.addEventListener("pointerdown", (event) => followGesture(plane, event));
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    update({ pointer: state.open && { axis, point: plane.pointAt(state.open, offsetX, offsetY) } });
  });
  canvas.addEventListener("pointerleave", () => update({ pointer: null }));
  canvas.addEventListener("wheel", (event) => turnWheel(plane, event), { passive: false });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
}
