// The list of cases. Only the rows in sight exist, so its length costs nothing.
/** @import { Status } from "./types.js" */
import { byId, make, refill } from "./dom.js";
import { openCase } from "./session.js";
import { changed, state } from "./state.js";

export const STATUS_NAMES = {
  unlabelled: "Unlabelled",
  draft: "Draft",
  partial: "Partly labelled",
  approved: "Approved",
};
const ROW_PX = 24;
const scroller = byId("cases");
const rows = byId("case-rows");
const search = byId("search", HTMLInputElement);
const filter = byId("filter", HTMLSelectElement);

/** @type {{from: unknown[], numbers: number[]}} */
let listed = { from: [], numbers: [] };
let scrolledTo = -1;

/** @param {number} number @returns {Status} */
function statusOf(number) {
  const { open, overview } = state;
  return (open?.image.number === number ? open.view.status : overview?.statuses[number]) ?? "unlabelled";
}

/** The open case is always among them, so that the next one is defined. */
function listedNumbers() {
  const from = [state.overview, state.caseNumber, search.value, filter.value];
  if (from.some((part, position) => part !== listed.from[position])) {
    const text = search.value.trim().toLowerCase();
    const isWanted = (/** @type {number} */ number) =>
      state.names[number]?.toLowerCase().includes(text) && ["", statusOf(number)].includes(filter.value);
    listed = {
      from,
      numbers: [...state.names.keys()].filter((number) => number === state.caseNumber || isWanted(number)),
    };
    const approved = state.overview?.statuses.filter((status) => status === "approved").length ?? 0;
    byId("tally").textContent =
      `${approved.toLocaleString("en")} of ${state.names.length.toLocaleString("en")} approved`;
  }
  return listed.numbers;
}

/** @param {1 | -1} step */
export function stepCase(step) {
  const numbers = listedNumbers();
  const number = numbers[numbers.indexOf(state.caseNumber) + step];
  if (number !== undefined) void openCase(number);
}

/** @param {Status} status */
export function statusDot(status) {
  return make("i", { className: `status ${status}` });
}

export function paintCaseList() {
  const numbers = listedNumbers();
  rows.style.height = `${numbers.length * ROW_PX}px`;
  const top = numbers.indexOf(state.caseNumber) * ROW_PX;
  const isInSight = top >= scroller.scrollTop && top + ROW_PX <= scroller.scrollTop + scroller.clientHeight;
  if (scrolledTo !== state.caseNumber && !isInSight) scroller.scrollTop = top - scroller.clientHeight / 2;
  scrolledTo = state.caseNumber;
  const first = Math.floor(scroller.scrollTop / ROW_PX);
  const inSight = numbers
    .slice(first, first + scroller.clientHeight / ROW_PX + 2)
    .map((number) => ({ number, status: statusOf(number), lesions: state.overview?.lesionCounts[number] ?? null }));
  refill(rows, [first, state.caseNumber, inSight], () =>
    inSight.map(({ number, status, lesions }, position) => {
      const name = state.names[number] ?? "";
      const count = lesions || (lesions === 0 && status === "approved" ? "healthy" : "");
      const properties = {
        className: "case",
        title: `${name}: ${STATUS_NAMES[status]}`,
        ariaCurrent: String(number === state.caseNumber),
      };
      const row = make(
        "button",
        properties,
        statusDot(status),
        make("span", {}, name),
        make("small", {}, String(count)),
      );
      row.style.top = `${(first + position) * ROW_PX}px`;
      row.addEventListener("click", () => openCase(number));
      return row;
    }),
  );
}

scroller.addEventListener("scroll", changed);
search.addEventListener("input", changed);
filter.addEventListener("change", changed);
