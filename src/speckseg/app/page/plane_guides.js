// What tells the person where they are: the crosshair, the sides, the scale and a map of the whole slice.
/** @import { Voxel } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
/** @import { Plane } from "./plane.js" */
/** @import { Tile } from "./tiles.js" */
import { rounded } from "./numbers.js";
import { lookOf } from "./outlines.js";
import { plainShading } from "./shading.js";
import { isVolume, state, visibleMarks } from "./state.js";

const PLANE_NAMES = /** @type {const} */ (["Axial", "Coronal", "Sagittal"]);
const MARGIN_PX = 8;
const MAP_SIDE_PX = 130;
const LONGEST_SCALE_PX = 90;

/** It lies over the canvas, so that scrolling one plane does not draw the others again. @param {Plane} plane @param {OpenCase} open */
export function placeCrosshair(plane, open) {
  const [row, column] = plane.across(open.cursor);
  const { x, y } = plane.matrix(open).transformPoint({ x: column + 0.5, y: row + 0.5 });
  const [upright, level] = plane.crosshair;
  upright.style.translate = `${x}px 0`;
  level.style.translate = `0 ${y}px`;
  for (const line of plane.crosshair) line.hidden = !(state.showsOutlines && isVolume(open.image));
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {OpenCase} open */
export function paintCaptions(context, plane, open) {
  const { image } = open;
  const { width, height, axis } = plane;
  Object.assign(context, { font: `12px ${getComputedStyle(document.body).fontFamily}`, textBaseline: "middle" });
  Object.assign(context, { fillStyle: "#dfe6ee", strokeStyle: "#000b", lineWidth: 3, lineJoin: "round" });
  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  const write = (text, x, y, align = "center") => {
    context.textAlign = align;
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  };
  const inset = MARGIN_PX + 4;
  if (isVolume(image)) {
    write(
      `${image.sides ? PLANE_NAMES[axis] : "Slice"} ${plane.shown.index + 1}/${image.shape[axis]}`,
      MARGIN_PX,
      inset,
      "left",
    );
  }
  if (image.sides) {
    write(image.sides[plane.rows].charAt(0), width / 2, inset);
    write(image.sides[plane.rows].charAt(1), width / 2, height - inset);
    write(image.sides[plane.columns].charAt(0), inset, height / 2);
    write(image.sides[plane.columns].charAt(1), width - inset, height / 2);
  }
  const longest = LONGEST_SCALE_PX / plane.scale(open);
  const power = 10 ** Math.floor(Math.log10(longest));
  const length = power * ([5, 2].find((factor) => factor * power <= longest) ?? 1);
  write(`${rounded(length)} ${image.unit}`, MARGIN_PX, height - inset - 8, "left");
  context.fillRect(MARGIN_PX, height - inset, length * plane.scale(open), 2);
}

/** @param {CanvasRenderingContext2D} context @param {Plane} plane @param {OpenCase} open @param {Tile} whole */
export function paintMap(context, plane, open, whole) {
  const [[rows, columns], [rowMm, columnMm]] = [plane.across(open.image.shape), plane.across(open.image.spacing)];
  const scale = MAP_SIDE_PX / Math.max(rows * rowMm, columns * columnMm);
  const [pxARow, pxAColumn] = [scale * rowMm, scale * columnMm];
  /** @param {Voxel} low @param {Voxel} past @returns {[number, number, number, number]} */
  const box = (low, past) => {
    const [[top, left], [bottom, right]] = [plane.across(low), plane.across(past)];
    return [
      left * pxAColumn,
      top * pxARow,
      Math.max(2, (right - left) * pxAColumn),
      Math.max(2, (bottom - top) * pxARow),
    ];
  };
  /** @param {Voxel} low @param {Voxel} past */
  const isOnSlice = (low, past) => low[plane.axis] <= plane.shown.index && plane.shown.index < past[plane.axis];

  context.save();
  context.translate(plane.width - MARGIN_PX - columns * pxAColumn, MARGIN_PX);
  context.save();
  context.scale(pxAColumn, pxARow);
  whole.draw(context, plainShading());
  context.restore();
  context.fillStyle = "#4db8ff50";
  for (const [low, past] of open.view.complete) if (isOnSlice(low, past)) context.fillRect(...box(low, past));
  for (const mark of visibleMarks(open).filter((mark) => mark.state !== "rejected" && isOnSlice(mark.low, mark.past))) {
    context.fillStyle = lookOf(mark).colour;
    context.fillRect(...box(mark.centre, mark.centre));
  }
  Object.assign(context, { strokeStyle: "#66727f", lineWidth: 1 }).strokeRect(...box([0, 0, 0], open.image.shape));
  Object.assign(context, { strokeStyle: "#ffffff" }).strokeRect(...box(...plane.visible(open)));
  context.restore();
}
