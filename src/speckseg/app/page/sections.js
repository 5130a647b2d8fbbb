// Where a mark cuts a slice: its pixels, and the path around them.
/** @import { Axis, Mark, Pair, Voxel } from "./types.js" */
import { axesAcross } from "./tiles.js";

const MOST_KEPT_A_MARK = 12;

class Section {
  /** @param {Mark} mark @param {Voxel} shape @param {Axis} axis @param {number} index */
  constructor(mark, shape, axis, index) {
    const [rows, columns] = axesAcross(axis);
    this.top = mark.low[rows];
    this.left = mark.low[columns];
    this.height = mark.past[rows] - this.top;
    this.width = mark.past[columns] - this.left;
    this.pixels = new Uint8Array(this.height * this.width);
    for (const [depth, row, first, past] of rowRuns(mark.runs, shape)) {
      if (axis === 2) {
        if (first <= index && index < past) this.#fill(depth, row, row + 1);
      } else if ((axis === 0 ? depth : row) === index) {
        this.#fill(axis === 0 ? row : depth, first, past);
      }
    }
    this.path = this.#traced();
  }

  /** @param {Pair} point */
  holds([row, column]) {
    return this.#isSet(Math.floor(row) - this.top, Math.floor(column) - this.left);
  }

  /** @param {number} row @param {number} first @param {number} past */
  #fill(row, first, past) {
    const start = (row - this.top) * this.width - this.left;
    this.pixels.fill(1, start + first, start + past);
  }

  /** @param {number} y @param {number} x */
  #isSet(y, x) {
    return x >= 0 && x < this.width && this.pixels[y * this.width + x] === 1;
  }

  /** Closed loops along the pixels' edges, so that they can be filled and dashed. */
  #traced() {
    const path = new Path2D();
    const isTraced = new Uint8Array(this.pixels.length);
    for (let y = 0; y < this.height; y++) {
      for (let x = 0; x < this.width; x++) {
        const startsLoop = this.#isSet(y, x) && !this.#isSet(y - 1, x) && !isTraced[y * this.width + x];
        if (startsLoop) this.#traceLoop(path, y, x, isTraced);
      }
    }
    return path;
  }

  /**
   * Walks from a pixel's top left corner, with the mark on the right hand.
   * @param {Path2D} path @param {number} startY @param {number} startX @param {Uint8Array} isTraced Top edges.
   */
  #traceLoop(path, startY, startX, isTraced) {
    let [y, x, down, right] = [startY, startX, 0, 1];
    path.moveTo(this.left + x, this.top + y);
    do {
      if (right === 1) isTraced[y * this.width + x] = 1;
      y += down;
      x += right;
      const isSetAheadRight = this.#isSet(y + (down + right - 1) / 2, x + (right - down - 1) / 2);
      const isSetAheadLeft = this.#isSet(y + (down - right - 1) / 2, x + (right + down - 1) / 2);
      if (isSetAheadRight && !isSetAheadLeft) continue;
      path.lineTo(this.left + x, this.top + y);
      [down, right] = isSetAheadRight ? [-right, down] : [right, -down];
    } while (y !== startY || x !== startX || right !== 1);
    path.closePath();
  }
}

/** @param {number[]} runs @param {Voxel} shape @returns {Generator<[number, number, number, number]>} */
function* rowRuns(runs, [, height, width]) {
  for (let position = 0; position < runs.length; position += 2) {
    const start = Number(runs[position]);
    const end = start + Number(runs[position + 1]);
    for (let line = Math.floor(start / width); line * width < end; line++) {
      const offset = line * width;
      yield [Math.floor(line / height), line % height, Math.max(start - offset, 0), Math.min(end - offset, width)];
    }
  }
}

/** @type {WeakMap<Mark, Map<string, Section>>} */
const kept = new WeakMap();

/** Null if the slice passes the mark by. @param {Mark} mark @param {Voxel} shape @param {Axis} axis @param {number} index */
export function sectionOf(mark, shape, axis, index) {
  if (index < mark.low[axis] || index >= mark.past[axis]) return null;
  const sections = kept.get(mark) ?? new Map();
  const key = `${axis} ${index}`;
  if (!sections.has(key) && sections.size >= MOST_KEPT_A_MARK) sections.clear();
  /** @type {Section} */
  const section = sections.get(key) ?? new Section(mark, shape, axis, index);
  kept.set(mark, sections.set(key, section));
  return section;
}
