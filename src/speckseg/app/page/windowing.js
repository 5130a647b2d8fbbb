// Which channel is shown, and which of its values run from black to white.
/** @import { CaseImage, Pair } from "./types.js" */
import { byId, make, refill } from "./dom.js";
import { rounded } from "./numbers.js";
import { LOCAL_CONTRAST } from "./shading.js";
import { state, update } from "./state.js";

const DRAG_PX_A_WIDTH = 300;
const channelMenu = byId("channel", HTMLSelectElement);
const windowMenu = byId("window", HTMLSelectElement);
let hasOwnWindow = false;

/** @param {CaseImage} image */
function channelChoices(image) {
  return [...(image.isColour ? [null] : []), ...image.channels.keys()];
}

/** @param {CaseImage} image @returns {Record<string, Pair>} */
function windowsOf(image) {
  const shown = state.channel === null ? image.windows : image.windows.slice(state.channel, state.channel + 1);
  /** @type {Record<string, Pair>} */
  const widest = {};
  for (const [name, [low, high]] of shown.flatMap(Object.entries)) {
    widest[name] = [Math.min(low, widest[name]?.[0] ?? low), Math.max(high, widest[name]?.[1] ?? high)];
  }
  return { ...widest, [LOCAL_CONTRAST]: Object.values(widest)[0] ?? state.window };
}

/** @param {CaseImage} image @param {string} name */
function chooseWindow(image, name) {
  const windows = Object.entries(windowsOf(image));
  const [windowName, window] = windows.find(([other]) => other === name) ?? windows[0] ?? ["", state.window];
  hasOwnWindow = false;
  update({ windowName, window });
}

/** A window that was set by dragging stays for the next case if values mean the same in both. @param {CaseImage} image */
export function adoptWindow(image) {
  const choices = channelChoices(image);
  if (!choices.includes(state.channel)) state.channel = choices[0] ?? null;
  const hasFixedScale = Object.keys(windowsOf(image)).length > 2;
  if (!(hasOwnWindow && hasFixedScale)) chooseWindow(image, state.windowName);
}

/** @param {CaseImage} image */
export function nextWindow(image) {
  const names = Object.keys(windowsOf(image));
  chooseWindow(image, names[names.indexOf(state.windowName) + 1] ?? "");
}

/** @param {CaseImage} image */
export function nextChannel(image) {
  const choices = channelChoices(image);
  state.channel = choices[(choices.indexOf(state.channel) + 1) % choices.length] ?? null;
  chooseWindow(image, state.windowName);
}

/** Rightwards widens the window, and downwards darkens the image. @param {number} rightPx @param {number} downPx */
export function dragWindow(rightPx, downPx) {
  const [low, high] = state.window;
  const level = (low + high) / 2 + ((high - low) * downPx) / DRAG_PX_A_WIDTH;
  const halfWidth = ((high - low) / 2) * Math.exp(rightPx / DRAG_PX_A_WIDTH);
  hasOwnWindow = true;
  update({ window: [level - halfWidth, level + halfWidth], windowName: "" });
}

export function paintWindowMenus() {
  const image = state.open?.image;
  if (!image) return;
  const choices = channelChoices(image);
  channelMenu.hidden = choices.length < 2;
  const nameOf = (/** @type {number | null} */ channel) =>
    channel === null ? "Colour" : (image.channels[channel] ?? "");
  refill(channelMenu, choices.map(nameOf), () => choices.map((channel) => make("option", {}, nameOf(channel))));
  channelMenu.selectedIndex = choices.indexOf(state.channel);
  const names = Object.keys(windowsOf(image));
  const own = state.windowName ? [] : [state.window.map(rounded).join(" to ")];
  refill(windowMenu, [names, own], () => [...names, ...own].map((name) => make("option", {}, name)));
  windowMenu.value = own[0] ?? state.windowName;
}

channelMenu.addEventListener("change", () => {
  if (!state.open) return;
  state.channel = channelChoices(state.open.image)[channelMenu.selectedIndex] ?? null;
  chooseWindow(state.open.image, state.windowName);
});
windowMenu.addEventListener("change", () => state.open && chooseWindow(state.open.image, windowMenu.value));
