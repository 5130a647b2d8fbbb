// Requests to the server, with the token from the page's address.
/** @import { Answers } from "./types.js" */
import { setAlarm } from "./notices.js";

const LOST =
  "The server does not answer, so nothing more can be saved. Your earlier edits are safe. Start 'speckseg label' again, and open the new address.";
const UNAUTHORISED = 401;
export const REFUSED = 400;
export const CONFLICT = 409;

export class ServerError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const address = new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export function remembered(name) {
  return address.get(name);
}

/** Keeps a value in the address, so that it survives a reload. @param {string} name @param {string} value */
export function remember(name, value) {
  address.set(name, value);
  history.replaceState(null, "", `#${address}`);
}

/** @param {string} route @param {object} body @param {AbortSignal} [signal] */
export async function post(route, body, signal) {
  const headers = { Authorization: `Bearer ${address.get("token")}` };
  let response;
  try {
    response = await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  } catch {
    setAlarm("server", LOST);
    throw new ServerError("The server does not answer.", 0);
  }
  if (response.ok) {
    setAlarm("server", "");
    return response;
  }
  const unexplained = { message: `The server failed (${response.status}). Its terminal may say why.` };
  const { message } = await response.json().catch(() => unexplained);
  if (response.status === UNAUTHORISED) setAlarm("server", message);
  throw new ServerError(message, response.status);
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, body = {}, signal = undefined) {
  return (await post(route, body, signal)).json();
}
