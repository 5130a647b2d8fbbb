// The dialog that brings back any earlier version of a case.
/** @import { OpenCase } from "./state.js" */
import { byId, make } from "./dom.js";
import { counted } from "./numbers.js";
import { ask } from "./server.js";
import { edit } from "./session.js";

const dialog = byId("history", HTMLDialogElement);
const onlyMasks = byId("only-masks", HTMLInputElement);
let fill = () => {};

/** @param {number} number */
function restoringButton(number) {
  const button = make("button", { ariaLabel: `Bring back version ${number}` }, "Bring back");
  button.addEventListener("click", () => {
    dialog.close();
    void edit(() => ({ kind: "restore", number }));
  });
  return button;
}

/** @param {OpenCase} open */
export async function showVersions(open) {
  const { versions } = await ask("history", { case: open.image.number });
  fill = () => {
    const cells = versions
      .filter(({ isMask }) => isMask || !onlyMasks.checked)
      .flatMap(({ number, action, madeAt, marks, isMask }) => [
        make("span", {}, String(number)),
        make("span", {}, new Date(madeAt).toLocaleString()),
        make(isMask ? "b" : "span", {}, action),
        make("span", {}, counted(marks, "outline")),
        restoringButton(number),
      ]);
    byId("versions").replaceChildren(...(cells.length ? cells : ["There are none yet."]));
  };
  fill();
  dialog.showModal();
}

onlyMasks.addEventListener("change", () => fill());
