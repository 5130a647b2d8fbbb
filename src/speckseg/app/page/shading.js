// From values to brightness: by the chosen window, or by whatever is in view, which brings out a faint lesion.
/** @import { Pair } from "./types.js" */
/** @import { Tile } from "./tiles.js" */
import { state } from "./state.js";

/** @typedef {{black: number, white: number, isGrey: boolean}} Shading */

export const LOCAL_CONTRAST = "Local contrast";
const SAMPLES_A_SIDE = 24;
const RANGE_IN_SPREADS = 5;
const LEAST_SHARE_OF_WINDOW = 1 / 6;

/** @param {number} red @param {number} green @param {number} blue */
export function brightness(red, green, blue) {
  return 0.299 * red + 0.587 * green + 0.114 * blue;
}

/** @returns {Shading} */
export function plainShading() {
  return { black: state.window[0], white: state.window[1], isGrey: false };
}

/**
 * Local contrast is grey, since stretched colours would mostly show a JPEG's blocks.
 * @param {Tile[]} tiles @param {Pair} low @param {Pair} past The corners of what is in view. @returns {Shading}
 */
export function shadingOf(tiles, low, past) {
  const plain = plainShading();
  const ascending = state.windowName === LOCAL_CONTRAST ? sampled(tiles, low, past).sort() : [];
  if (!ascending.length) return plain;
  const quantile = (/** @type {number} */ share) => Number(ascending[Math.floor(share * ascending.length)]);
  const spread = quantile(0.8) - quantile(0.2);
  const range = Math.max(RANGE_IN_SPREADS * spread, LEAST_SHARE_OF_WINDOW * (plain.white - plain.black));
  return { black: quantile(0.5) - range / 2, white: quantile(0.5) + range / 2, isGrey: true };
}

/** @param {Tile[]} tiles @param {Pair} low @param {Pair} past */
function sampled(tiles, [top, left], [bottom, right]) {
  const shares = Array.from({ length: SAMPLES_A_SIDE }, (_, place) => (place + 0.5) / SAMPLES_A_SIDE);
  const rows = shares.map((share) => top + share * (bottom - top));
  const columns = shares.map((share) => left + share * (right - left));
  const samples = tiles.flatMap((tile) => rows.flatMap((row) => columns.map((column) => tile.valuesAt([row, column]))));
  const levels = samples.map(([red = Number.NaN, green = red, blue = red]) => brightness(red, green, blue));
  return Float32Array.from(levels.filter(Number.isFinite));
}
