// Squares of slices. They come as values and are windowed here, so that a change of window needs no request.
/** @import { Axis, CaseImage, Pair } from "./types.js" */
/** @import { Shading } from "./shading.js" */
import { contextOf } from "./dom.js";
import { complain } from "./notices.js";
import { post } from "./server.js";
import { brightness } from "./shading.js";
import { changed, state } from "./state.js";

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array, float32: Float32Array };
const MOST_REQUESTS = 3;
const MOST_KEPT_PIXELS = 40e6;
const RETRY_MS = 2000;

/** @typedef {{axis: Axis, index: number, top: number, left: number, side: number, step: number}} Square */

/** The axes along a plane's rows and its columns. @param {Axis} axis @returns {[Axis, Axis]} */
export function axesAcross(axis) {
  return [axis === 0 ? 1 : 0, axis === 2 ? 1 : 2];
}

export class Tile {
  #canvas = document.createElement("canvas");
  #shadedAs = "";

  /** @param {CaseImage} image @param {Square} square @param {ArrayBuffer} bytes */
  constructor(image, square, bytes) {
    const [rows, columns] = axesAcross(square.axis);
    this.square = square;
    this.values = new ARRAYS[image.valueType](bytes);
    this.height = Math.min(square.side, Math.ceil((image.shape[rows] - square.top) / square.step));
    this.width = Math.min(square.side, Math.ceil((image.shape[columns] - square.left) / square.step));
    this.channels = this.values.length / (this.height * this.width);
  }

  /** @param {CanvasRenderingContext2D} context Its units are the plane's voxels. @param {Shading} shading */
  draw(context, shading) {
    if (this.#shadedAs !== JSON.stringify(shading)) this.shade(shading);
    const { top, left, step } = this.square;
    // On whole pixels of the screen, or seams would show between tiles.
    const matrix = context.getTransform();
    const [x, right] = [left, left + this.width * step].map((column) => Math.round(matrix.a * column + matrix.e));
    const [y, bottom] = [top, top + this.height * step].map((row) => Math.round(matrix.d * row + matrix.f));
    context.resetTransform();
    context.drawImage(this.#canvas, Number(x), Number(y), Number(right) - Number(x), Number(bottom) - Number(y));
    context.setTransform(matrix);
  }

  /** The value of each channel at a point, or none if that lies elsewhere. @param {Pair} point */
  valuesAt([row, column]) {
    const { top, left, step } = this.square;
    const [y, x] = [Math.floor((row - top) / step), Math.floor((column - left) / step)];
    if (y < 0 || x < 0 || y >= this.height || x >= this.width) return [];
    const first = (y * this.width + x) * this.channels;
    return [...this.values.subarray(first, first + this.channels)];
  }

  get isShaded() {
    return this.#shadedAs !== "";
  }

  /** @param {Shading} shading */
  shade(shading) {
    this.#shadedAs = JSON.stringify(shading);
    const { black, white, isGrey } = shading;
    const { values, channels, width, height } = this;
    const gain = 255 / (white - black);
    const picture = new ImageData(width, height);
    const pixels = picture.data;
    const toNext = channels === 3 ? 1 : 0;
    for (let from = 0, to = 0; from < values.length; from += channels, to += 4) {
      const red = (Number(values[from]) - black) * gain;
      const green = (Number(values[from + toNext]) - black) * gain;
      const blue = (Number(values[from + 2 * toNext]) - black) * gain;
      const grey = isGrey ? brightness(red, green, blue) : 0;
      pixels[to] = isGrey ? grey : red;
      pixels[to + 1] = isGrey ? grey : green;
      pixels[to + 2] = isGrey ? grey : blue;
      pixels[to + 3] = 255;
    }
    contextOf(Object.assign(this.#canvas, { width, height })).putImageData(picture, 0, 0);
  }
}

/** The longest unused first. @type {Map<string, Tile>} */
const kept = new Map();
/** @type {Set<string>} */
const requested = new Set();
let keptPixels = 0;

/**
 * A tile that is not here yet is asked for, unless the server is busy: each arrival draws the page again, which asks
 * for what is missing then. So slices that were scrolled past are never fetched.
 * @param {CaseImage} image
 * @param {Square} square
 */
export function tileOf(image, square, mayRequest = true) {
  const body = { case: image.number, channels: state.channel === null ? [0, 1, 2] : [state.channel], ...square };
  const key = JSON.stringify(body);
  const tile = kept.get(key);
  if (tile) {
    kept.delete(key);
    kept.set(key, tile);
  } else if (mayRequest && !requested.has(key) && requested.size < MOST_REQUESTS) {
    void request(image, square, body, key);
  }
  return tile;
}

/** @param {CaseImage} image @param {Square} square @param {object} body @param {string} key */
async function request(image, square, body, key) {
  requested.add(key);
  try {
    keep(key, new Tile(image, square, await (await post("tile", body)).arrayBuffer()));
  } catch (error) {
    complain(error);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  requested.delete(key);
  changed();
}

/** @param {string} key @param {Tile} tile */
function keep(key, tile) {
  kept.set(key, tile);
  keptPixels += tile.width * tile.height;
  for (const [oldKey, old] of kept) {
    if (keptPixels <= MOST_KEPT_PIXELS) break;
    kept.delete(oldKey);
    keptPixels -= old.width * old.height;
  }
}

/** The step at which a tile has about one value for each pixel. @param {number} voxelsAPixel */
export function stepFor(voxelsAPixel) {
  return 2 ** Math.max(0, Math.floor(Math.log2(voxelsAPixel)));
}
