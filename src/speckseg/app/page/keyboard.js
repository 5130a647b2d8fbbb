// Binds the commands to their keys and buttons, and lists them.
/** @import { Command } from "./commands.js" */
import { COMMANDS } from "./commands.js";
import { byId, make, setText } from "./dom.js";
import { complain } from "./notices.js";
import { changed } from "./state.js";
import { noteSpace } from "./tools.js";

/** @type {Record<string, string>} */
const KEY_NAMES = { ArrowRight: "→", ArrowLeft: "←", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const MOUSE = {
  "Outline a lesion, or select one": "Click",
  "Outline what is in a box": "Drag",
  "Add to the selected lesion": "Shift-click",
  "Cut a part away": "Right-click",
  "Slices, or zoom a picture": "Wheel",
  Zoom: "Ctrl-wheel",
  Pan: "Space-drag",
  "Window and level": "Right-drag",
};
const commands = new Map(Object.values(COMMANDS).flatMap((group) => Object.entries(group)));
/** @type {Map<HTMLButtonElement, Command>} */
const buttons = new Map();

/** @param {string} key */
function keyName(key) {
  return KEY_NAMES[key] ?? key.replace(/\b[a-z]$/, (letter) => letter.toUpperCase()).replace("Shift+", "⇧");
}

/** @param {Command} command @param {string} key */
async function run(command, key) {
  if (![command.isEnabled, command.isShown].every((test) => !test || test())) return;
  try {
    const running = command.run(key);
    changed();
    await running;
  } catch (error) {
    complain(error);
  }
}

/** @param {KeyboardEvent} event */
function pressedKey(event) {
  const isLetter = /^[a-z]$/i.test(event.key);
  // AltGr, which types [ and ] on many keyboards, counts as Ctrl and Alt on Windows.
  const control = (event.ctrlKey && !event.altKey) || event.metaKey ? "Ctrl+" : "";
  return control + (isLetter ? (event.shiftKey ? "Shift+" : "") + event.key.toLowerCase() : event.key);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target } = event;
  if (document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLInputElement && ["text", "search"].includes(target.type)) {
    if (["Enter", "Escape"].includes(event.key)) target.blur();
    return;
  }
  const isForControl = target !== document.body && ["Enter", " ", "ArrowUp", "ArrowDown"].includes(event.key);
  if (isForControl && target instanceof Element && target.matches("button, select, input")) return;
  const key = pressedKey(event);
  const command = commands.values().find(({ keys }) => keys.includes(key));
  if (key === " ") noteSpace(true);
  if (command || key === " ") event.preventDefault();
  if (command && (command.repeats || !event.repeat)) void run(command, key);
}

/** @param {string} name */
function buttonFor(name) {
  const command = /** @type {Command} */ (commands.get(name));
  const key = command.keys[0] ?? "";
  const button = make("button", { title: command.help }, make("span"), make("kbd", {}, keyName(key)));
  button.dataset.command = name;
  button.addEventListener("click", () => run(command, key));
  buttons.set(button, command);
  return button;
}

/** @param {string} title @param {[string, string][]} rows */
function keySection(title, rows) {
  const lines = rows.map(([help, keys]) => make("p", {}, help, make("kbd", {}, keys)));
  return make("section", {}, make("h3", {}, title), ...lines);
}

/** @param {Command} command @returns {[string, string]} */
function keyRow({ help, keys }) {
  return [help, keys.length > 3 ? `${keys[0]} to ${keys.at(-1)}` : keys.slice(0, 2).map(keyName).join(" · ")];
}

export function bindCommands() {
  for (const place of document.querySelectorAll("span[data-commands]")) {
    place.append(...String(place.getAttribute("data-commands")).split(" ").map(buttonFor));
  }
  const sections = Object.entries(COMMANDS).map(([title, group]) =>
    keySection(title, Object.values(group).map(keyRow)),
  );
  byId("keys").append(keySection("Mouse", Object.entries(MOUSE)), ...sections);
  addEventListener("keydown", onKey);
  addEventListener("keyup", (event) => event.key === " " && noteSpace(false));
  addEventListener("blur", () => noteSpace(false));
  // A control that kept the focus after a click would take the next Enter for itself.
  addEventListener("mousedown", (event) => {
    if (!(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    releaseFocus();
  });
  addEventListener("change", ({ target }) => target instanceof Element && !target.closest("dialog") && releaseFocus());
}

function releaseFocus() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

export function paintButtons() {
  for (const [button, { label, isEnabled, isShown, isOn }] of buttons) {
    setText(button.firstElementChild ?? button, label?.() ?? "");
    button.disabled = Boolean(isEnabled && !isEnabled());
    button.hidden = Boolean(isShown && !isShown());
    if (isOn) button.ariaPressed = String(isOn());
  }
}
