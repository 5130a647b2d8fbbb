// From values to brightness: by the chosen window, or by whatever is in view, which brings out a faint lesion.
/** @import { Pair } from "./types.js" */
/** @import { Tile } from "./tiles.js" */
import { state } from "./state.js";

/** @typedef {{lows: [number, number, number], range: number}} Shading Black in each colour, and the way to white. */

export const LOCAL_CONTRAST = "Local contrast";
const SAMPLES_A_SIDE = 24;
const RANGE_IN_SPREADS = 4;
const LEAST_SHARE_OF_WINDOW = 1 / 12;

/** @returns {Shading} */
export function plainShading() {
  const [black, white] = state.window;
  return { lows: [black, black, black], range: white - black };
}

/** @param {Tile[]} tiles @param {Pair} low @param {Pair} past The corners of what is in view. @returns {Shading} */
export function shadingOf(tiles, low, past) {
  const samples = state.windowName === LOCAL_CONTRAST ? sampled(tiles, low, past) : [];
  if (!samples.length) return plainShading();
  const quantile = (/** @type {number} */ colour, /** @type {number} */ share) => {
    const ascending = Float32Array.from(samples, (values) => values[colour] ?? values[0] ?? 0).sort();
    return Number(ascending[Math.floor(share * ascending.length)]);
  };
  const spread = Math.max(...[0, 1, 2].map((colour) => quantile(colour, 0.8) - quantile(colour, 0.2)));
  const range = Math.max(RANGE_IN_SPREADS * spread, LEAST_SHARE_OF_WINDOW * plainShading().range);
  const lowOf = (/** @type {number} */ colour) => quantile(colour, 0.5) - range / 2;
  return { lows: [lowOf(0), lowOf(1), lowOf(2)], range };
}

/** @param {Tile[]} tiles @param {Pair} low @param {Pair} past */
function sampled(tiles, [top, left], [bottom, right]) {
  const shares = Array.from({ length: SAMPLES_A_SIDE }, (_, place) => (place + 0.5) / SAMPLES_A_SIDE);
  /** @type {Pair[]} */
  const points = shares.flatMap((down) =>
    shares.map((across) => /** @type {Pair} */ ([top + down * (bottom - top), left + across * (right - left)])),
  );
  return tiles
    .flatMap((tile) => points.map((point) => tile.valuesAt(point)))
    .filter((values) => values.length && values.every(Number.isFinite));
}
