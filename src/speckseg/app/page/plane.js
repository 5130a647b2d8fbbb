// One of the three planes: which part of which slice its canvas shows. Voxel i reaches from i to i + 1.
/** @import { Axis, Pair, Voxel } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
/** @import { Tile } from "./tiles.js" */
import { make } from "./dom.js";
import { clamp } from "./numbers.js";
import { axesAcross } from "./tiles.js";

export class Plane {
  /** The point in the middle of the canvas, while it is zoomed. @type {Pair} */
  centre = [0, 0];
  /** Where a search goes next. @type {Pair | null} */
  upcoming = null;
  /** What is on the canvas. Its slice lags behind the cursor until the tiles have come. */
  shown = { open: /** @type {OpenCase | null} */ (null), index: 0, tiles: /** @type {Tile[]} */ ([]), isSharp: false };
  /** All that the canvas was last drawn from. @type {unknown[]} */
  drawnFrom = [];
  /** In CSS pixels. */
  width = 0;
  height = 0;

  /** @param {Axis} axis */
  constructor(axis) {
    this.axis = axis;
    this.rows = axesAcross(axis)[0];
    this.columns = axesAcross(axis)[1];
    this.canvas = make("canvas", { id: `plane-${axis}` });
    this.crosshair = /** @type {const} */ ([make("i", { className: "upright" }), make("i", { className: "level" })]);
    this.frame = make("div", {}, this.canvas, ...this.crosshair);
  }

  /** The two values that belong to its rows and its columns. @param {Voxel} values @returns {Pair} */
  across(values) {
    return [values[this.rows], values[this.columns]];
  }

  /** CSS pixels for each millimetre, at which the whole slice fits. @param {OpenCase} open */
  #fittingScale({ image }) {
    const [[rows, columns], [rowMm, columnMm]] = [this.across(image.shape), this.across(image.spacing)];
    return Math.min(this.height / (rows * rowMm), this.width / (columns * columnMm));
  }

  /** The field at which the whole slice fits. @param {OpenCase} open */
  wholeField(open) {
    return Math.min(this.width, this.height) / this.#fittingScale(open);
  }

  /** @param {OpenCase} open */
  isZoomed(open) {
    return open.field !== null && open.field < this.wholeField(open);
  }

  /** CSS pixels for each millimetre. @param {OpenCase} open */
  scale(open) {
    return this.isZoomed(open) ? Math.min(this.width, this.height) / Number(open.field) : this.#fittingScale(open);
  }

  /** From (column, row) to CSS pixels, with true proportions. @param {OpenCase} open */
  matrix(open, centre = this.centre) {
    const [rows, columns] = this.across(open.image.shape);
    const [rowMm, columnMm] = this.across(open.image.spacing);
    const [row, column] = this.isZoomed(open) ? centre : [rows / 2, columns / 2];
    return new DOMMatrix()
      .translate(this.width / 2, this.height / 2)
      .scale(this.scale(open) * columnMm, this.scale(open) * rowMm)
      .translate(-column, -row);
  }

  /** The (row, column) under a place on the canvas. @param {OpenCase} open @param {number} x @param {number} y @returns {Pair} */
  pointAt(open, x, y, centre = this.centre) {
    const point = this.matrix(open, centre).inverse().transformPoint({ x, y });
    return [point.y, point.x];
  }

  /** The nearest voxel of the shown slice. @param {OpenCase} open @param {Pair} point */
  voxelAt({ image }, [row, column]) {
    /** @type {Voxel} */
    const voxel = [0, 0, 0];
    voxel[this.axis] = this.shown.index;
    voxel[this.rows] = clamp(Math.floor(row), 0, image.shape[this.rows] - 1);
    voxel[this.columns] = clamp(Math.floor(column), 0, image.shape[this.columns] - 1);
    return voxel;
  }

  /** @param {OpenCase} open @param {Pair} point */
  holds({ image }, [row, column]) {
    return row >= 0 && column >= 0 && row < image.shape[this.rows] && column < image.shape[this.columns];
  }

  /** The first voxel on the canvas, and the one just past the last. @param {OpenCase} open @returns {[Voxel, Voxel]} */
  visible(open, centre = this.centre) {
    const last = this.voxelAt(open, this.pointAt(open, this.width, this.height, centre));
    return [this.voxelAt(open, this.pointAt(open, 0, 0, centre)), [last[0] + 1, last[1] + 1, last[2] + 1]];
  }

  /** @param {OpenCase} open @param {Pair} point */
  centreOn({ image }, [row, column]) {
    this.upcoming = null;
    this.centre = [clamp(row, 0, image.shape[this.rows]), clamp(column, 0, image.shape[this.columns])];
  }
}
