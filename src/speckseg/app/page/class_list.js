// The classes, with their keys, colours and names.
import { byId, make, refill } from "./dom.js";
import { complain } from "./notices.js";
import { chooseClass } from "./review.js";
import { ask } from "./server.js";
import { poll } from "./session.js";
import { classOf, state, update } from "./state.js";

const rows = byId("class-rows");
let numberToName = 0;

/** @param {number} number @param {string} name @param {string} [colour] */
async function save(number, name, colour) {
  await ask("class", { number, name, colour });
  await poll();
}

export async function addClass() {
  const number = (state.overview?.classes.length ?? 0) + 1;
  await save(number, `class ${number}`);
  numberToName = number;
  update({ classNumber: number });
}

/** @param {number} number */
function rowOf(number) {
  const { name, colour } = classOf(number);
  const key = make("button", { title: `Use this class (${number})` }, String(number));
  const colourField = make("input", { type: "color", value: colour, ariaLabel: `The colour of class ${number}` });
  const nameField = make("input", {
    type: "text",
    value: name,
    maxLength: 80,
    ariaLabel: `The name of class ${number}`,
  });
  const onChange = () =>
    save(number, nameField.value.trim() || name, colourField.value).catch((error) => {
      nameField.value = name;
      complain(error);
    });
  key.addEventListener("click", () => chooseClass(number));
  for (const field of [colourField, nameField]) field.addEventListener("change", onChange);
  return make("div", { className: "class" }, key, colourField, nameField);
}

export function paintClassList() {
  const classes = state.overview?.classes ?? [];
  refill(rows, classes, () => classes.map((_, index) => rowOf(index + 1)));
  for (const [index, row] of [...rows.children].entries()) row.ariaCurrent = String(index + 1 === state.classNumber);
  const newName = rows.children[numberToName - 1]?.lastElementChild;
  if (newName instanceof HTMLInputElement) {
    newName.focus();
    newName.select();
    numberToName = 0;
  }
}
