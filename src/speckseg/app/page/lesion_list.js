// The open case's lesions as small pictures, by which a false alarm is seen at a glance.
/** @import { Mark } from "./types.js" */
/** @import { OpenCase } from "./state.js" */
import { byId, contextOf, make, refill } from "./dom.js";
import { rounded } from "./numbers.js";
import { lookOf, strokeOutline } from "./outlines.js";
import { select } from "./review.js";
import { sectionOf } from "./sections.js";
import { shadingOf } from "./shading.js";
import { changed, classOf, finestSpacing, state, visibleMarks } from "./state.js";
import { stepFor, tileOf } from "./tiles.js";
import { largePlane } from "./viewer.js";

const SIDE_PX = 144;
const FIELD_IN_DIAMETERS = 2.2;
const LEAST_FIELD_VOXELS = 28;
const list = byId("lesions");

/** @type {WeakMap<Mark, {button: HTMLButtonElement, canvas: HTMLCanvasElement, painted: string}>} */
const cards = new WeakMap();
/** @type {Mark | null} */
let scrolledTo = null;

/** @param {OpenCase} open @param {Mark} mark */
function cardOf(open, mark) {
  let card = cards.get(mark);
  if (!card) {
    const canvas = make("canvas", { width: 0, height: 0 });
    const size = `${rounded(mark.diameter)} ${open.image.unit}`;
    const caption =
      mark.confidence === null || mark.state === "accepted" ? size : `${Math.round(100 * mark.confidence)}%`;
    const button = make(
      "button",
      { className: `lesion ${mark.state}`, title: size },
      canvas,
      make("small", {}, caption),
    );
    button.addEventListener("click", () => select(open, mark));
    card = { button, canvas, painted: "" };
    cards.set(mark, card);
  }
  return card;
}

/** @param {OpenCase} open */
function contents(open) {
  const faint = open.view.hasMask ? "Not in the mask" : "Under the threshold";
  const titles = { proposed: "To review", faint, accepted: "Accepted", rejected: "Rejected" };
  const groups = Map.groupBy(visibleMarks(open), (mark) => mark.state);
  if (!groups.size)
    return [make("p", {}, open.view.hasMask ? "No lesions." : "No lesions yet. Click on one to outline it.")];
  return [...groups].flatMap(([kind, marks]) => [
    make("h3", {}, `${titles[kind]} · ${marks.length}`),
    ...marks.map((mark) => cardOf(open, mark).button),
  ]);
}

export function paintLesionList() {
  const { open } = state;
  const marks = open ? visibleMarks(open) : [];
  refill(list, [open?.image.number, open?.view.hasMask, marks.map(({ key }) => key)], () =>
    open ? contents(open) : [],
  );
  if (!open) return;
  if (marks.some((mark) => !cardOf(open, mark).button.isConnected)) list.replaceChildren(...contents(open));
  if (open.selected && open.selected !== scrolledTo)
    cardOf(open, open.selected).button.scrollIntoView({ block: "nearest" });
  scrolledTo = open.selected;
  for (const mark of marks) cardOf(open, mark).button.ariaCurrent = String(mark === open.selected);
  const { top, bottom } = list.getBoundingClientRect();
  for (const mark of marks) {
    const place = cardOf(open, mark).button.getBoundingClientRect();
    if (place.top > bottom) break;
    if (place.bottom > top) paintCard(open, mark);
  }
}

/** @param {OpenCase} open @param {Mark} mark */
function paintCard(open, mark) {
  const { image } = open;
  const card = cardOf(open, mark);
  const plane = largePlane(open);
  const looks = JSON.stringify([
    state.window,
    state.windowName,
    state.channel,
    state.showsOutlines,
    plane.axis,
    classOf(mark.classNumber),
  ]);
  if (card.painted === looks) return;
  const field = Math.max(FIELD_IN_DIAMETERS * mark.diameter, LEAST_FIELD_VOXELS * finestSpacing(image));
  const [row, column] = plane.across(mark.centre);
  const [rowMm, columnMm] = plane.across(image.spacing);
  const [rows, columns] = [field / rowMm, field / columnMm];
  const step = stepFor(Math.max(rows, columns) / SIDE_PX);
  const [top, left] = [Math.max(0, Math.floor(row - rows / 2)), Math.max(0, Math.floor(column - columns / 2))];
  const index = mark.centre[plane.axis];
  const side = Math.ceil((Math.max(rows, columns) + 2) / step);
  const tile = tileOf(image, { axis: plane.axis, index, top, left, side, step });
  if (!tile) return;
  const matrix = new DOMMatrix()
    .scale(SIDE_PX / columns, SIDE_PX / rows)
    .translate(columns / 2 - column - 0.5, rows / 2 - row - 0.5);
  const context = contextOf(Object.assign(card.canvas, { width: SIDE_PX, height: SIDE_PX }));
  context.setTransform(matrix);
  tile.draw(context, shadingOf([tile], [top, left], [top + rows, left + columns]));
  context.resetTransform();
  const section = sectionOf(mark, image.shape, plane.axis, index);
  if (section && state.showsOutlines)
    strokeOutline(context, section.path, matrix, { ...lookOf(mark), dash: [], width: 2 });
  card.painted = looks;
}

list.addEventListener("scroll", changed);
