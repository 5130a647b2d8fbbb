// Telling the person what happened: a passing note, or an alarm that stays until its cause is gone.
import { byId } from "./dom.js";
import { changed } from "./state.js";

const TOAST_MS = 2500;
const TOAST_MS_A_LETTER = 40;
/** @type {{server: string, saving: string}} */
const alarms = { server: "", saving: "" };
let toastTimer = 0;

/** @param {string} text */
export function toast(text, isProblem = false) {
  const element = Object.assign(byId("toast"), { textContent: text, hidden: false });
  element.classList.toggle("problem", isProblem);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.toggleAttribute("hidden", true), TOAST_MS + TOAST_MS_A_LETTER * text.length);
}

/** An empty text ends the alarm. @param {keyof typeof alarms} cause @param {string} text */
export function setAlarm(cause, text) {
  alarms[cause] = text;
  const worst = alarms.server || alarms.saving;
  const element = byId("alarm");
  if (element.textContent !== worst) {
    Object.assign(element, { textContent: worst, hidden: !worst });
    changed();
  }
}

export function hasAlarm() {
  return Boolean(alarms.server || alarms.saving);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function complain(error) {
  toast(messageOf(error), true);
}
