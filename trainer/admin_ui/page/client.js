// Requests to the routes in app.py. A failure throws an Error whose message can be displayed.

import { call, events } from "/shared/api.js";
import { formatSentence } from "/dom.js";

const EXPECTED_ERROR_STATUS = 409; // The body is JSON, with a `message`.
const MESSAGES_BY_STATUS = {
  401: "This page is from an earlier start of “padsign desk”. Open the address that it shows now.",
  413: "That is too much to send at once. Give one signature a file.",
  500: "padsign has a fault. The window that it runs in says more.",
};
const NO_RESPONSE_MESSAGE = "padsign does not answer. If its window was closed, start “padsign desk” again.";

function describeRequestError({ status, message }) {
  if (!status) return NO_RESPONSE_MESSAGE;
  if (status === EXPECTED_ERROR_STATUS) return formatSentence(JSON.parse(message).message);
  return MESSAGES_BY_STATUS[status] ?? formatSentence(message.trim());
}

async function postJson(route, body, signal) {
  try {
    return await call(`/api/${route}`, { method: "POST", body: JSON.stringify(body), signal });
  } catch (error) {
    throw new Error(describeRequestError(error));
  }
}

export async function sendRequest(route, body = {}) {
  const response = await postJson(route, body);
  return response.json();
}

/** Return the `result` event of a streaming route, and pass every earlier event to `onEvent`. */
export async function streamRequest(route, body, signal, onEvent) {
  const response = await postJson(route, body, signal);
  let finalEvent = { message: NO_RESPONSE_MESSAGE };
  try {
    for await (const event of events(response)) {
      if (["result", "error"].includes(event.event)) finalEvent = event;
      else if (!signal.aborted) onEvent(event);
    }
  } catch {
    // The connection closed. `finalEvent` shows whether the result arrived first.
  }
  if (finalEvent.event !== "result") throw new Error(formatSentence(finalEvent.message));
  return finalEvent;
}

/** Return a function that requests `route`, and resolves to null if a later call superseded it. */
export function createLatestFetcher(route) {
  let requestCount = 0;
  return async (body) => {
    const requestNumber = ++requestCount;
    const response = await sendRequest(route, body);
    return requestNumber === requestCount ? response : null;
  };
}

/** Make every view reload its data. */
export const notifyWorkspaceChanged = () => dispatchEvent(new Event("workspace-changed"));

export const onWorkspaceChanged = (listener) => addEventListener("workspace-changed", listener);
