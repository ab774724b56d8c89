// Displays the daemon's events, and sends it the keys Cancel, Clear and OK.

import * as messages from "/messages.js";
import { call, events } from "/shared/api.js";
import { InkCanvas } from "/shared/ink.js";

const RECONNECT_DELAY_MS = 1000;
const SHORT_OUTCOME_DURATION_MS = 5000;
const LONG_OUTCOME_DURATION_MS = 10000; // for warnings and failures, which have more text
const DRIVE_NOTICE_TIMEOUT_MS = 120000; // An update that was killed sends no final notice.
const HTTP_UNAUTHORISED = 401;

const getElement = (id) => document.getElementById(id);
const inkCanvas = new InkCanvas(document.querySelector("canvas"));

let idleMessage = messages.WELCOME; // displayed between requests
let currentMessage = null;
let activeRequest = null; // {displayName, isEnrolment, isRetry}
let outcomeTimer = null; // set while an outcome is displayed
let driveNoticeTimer = null;

/** Set plain text, since names and messages may contain markup. Hide `container` if it is empty. */
function setText(id, text, container = getElement(id)) {
  getElement(id).textContent = text ?? "";
  container.hidden = !text;
}

function setName(id, name) {
  setText(id, name, getElement(id).parentElement);
}

function updateInkControls() {
  getElement("hint").hidden = !inkCanvas.empty;
  getElement("clear").disabled = inkCanvas.empty;
  getElement("ok").disabled = inkCanvas.empty;
}

function addInk(points) {
  inkCanvas.add(points);
  updateInkControls();
}

function clearInk() {
  inkCanvas.clear();
  updateInkControls();
}

/** Switch to the <main> element `viewId`, and remove all data of the previous request. */
function showView(viewId) {
  clearTimeout(outcomeTimer);
  outcomeTimer = null;
  activeRequest = null;
  currentMessage = null;
  document.body.toggleAttribute("data-idle", false);
  clearInk();
  for (const view of document.querySelectorAll("main")) view.hidden = view.id !== viewId;
  setName("signer-name", "");
  setName("outcome-name", "");
}

function showMessage(message) {
  showView("message");
  currentMessage = message;
  document.body.toggleAttribute("data-idle", message === idleMessage);
  getElement("message").dataset.tone = message.tone;
  getElement("icon").setAttribute("href", `#i-${message.icon}`);
  setText("title", message.title);
  setText("text", message.text);
}

function showIdleMessage() {
  showMessage(idleMessage);
}

function showOutcome(message) {
  const displayName = activeRequest?.displayName;
  showMessage(message);
  setName("outcome-name", displayName);
  const isShort = ["good", "plain"].includes(message.tone);
  const durationMs = isShort ? SHORT_OUTCOME_DURATION_MS : LONG_OUTCOME_DURATION_MS;
  outcomeTimer = setTimeout(showIdleMessage, durationMs);
}

/** Display why the signer must sign again. An empty `text` removes the notice. */
function setRetryNotice(text) {
  setText("notice-text", text, getElement("notice"));
  activeRequest.isRetry = Boolean(text);
  clearInk();
}

function showPrompt({ progress, prompt }, stepElements = []) {
  getElement("progress-text").textContent = progress;
  getElement("prompt").textContent = prompt;
  getElement("steps").replaceChildren(...stepElements);
}

function createStepElements(currentNumber, total) {
  return Array.from({ length: total }, (_, index) => {
    const element = document.createElement("li");
    element.classList.toggle("complete", index + 1 < currentNumber);
    element.classList.toggle("current", index + 1 === currentNumber);
    return element;
  });
}

function hideDriveNotice() {
  clearTimeout(driveNoticeTimer);
  getElement("drive-notice").hidden = true;
}

function handleDriveNotice(notice) {
  hideDriveNotice();
  if (notice.phase === "gone") return;
  // A final notice without `duration_s` stays until the `gone` notice.
  const durationMs = notice.pull ? (notice.duration_s ?? 0) * 1000 : DRIVE_NOTICE_TIMEOUT_MS;
  if (durationMs) driveNoticeTimer = setTimeout(hideDriveNotice, durationMs);
  const { tone, advice, text } = messages.describeDriveNotice(notice);
  getElement("drive-notice").hidden = false;
  getElement("drive-notice").dataset.tone = tone;
  setText("drive-advice", advice);
  setText("drive-message", text);
  getElement("drive-progress").hidden = notice.phase !== "working";
  getElement("drive-progress").value = notice.fraction ?? 0;
}

function handleIdle({ terminal: terminalName, pad: isPadConnected }) {
  setText("terminal", terminalName);
  idleMessage = isPadConnected ? messages.WELCOME : messages.NO_PAD;
  if (!outcomeTimer) showIdleMessage();
}

function handleStarted({ kind, user, name }) {
  showView("signing");
  activeRequest = { displayName: name || user, isEnrolment: kind === "enrolment", isRetry: false };
  setName("signer-name", activeRequest.displayName);
  setRetryNotice("");
  showPrompt({ progress: "", prompt: messages.WAITING_FOR_PAD_PROMPT });
}

function handleReady(event) {
  const stepElements = activeRequest.isEnrolment ? createStepElements(event.number, event.of) : [];
  showPrompt(messages.describeCapture(event, activeRequest), stepElements);
  if (!activeRequest.isRetry) setRetryNotice(""); // A notice lasts for one capture.
  activeRequest.isRetry = false;
}

const HANDLER_BY_EVENT = {
  idle: handleIdle,
  reset: showIdleMessage,
  started: handleStarted,
  ready: handleReady,
  ink: (event) => addInk(event.points),
  cleared: clearInk,
  retry: (event) => setRetryNotice(messages.describeRetry(event)),
  miss: (event) => setRetryNotice(messages.describeNonMatch(event)),
  verdict: (event) => showOutcome(messages.createVerdictMessage(event)),
  enrolled: (event) => showOutcome(messages.createEnrolledMessage(event)),
  error: (event) => showOutcome(messages.createErrorMessage(event, activeRequest?.isEnrolment)),
  stick: handleDriveNotice,
};

function dispatchDaemonEvent(event) {
  try {
    HANDLER_BY_EVENT[event.event]?.(event);
  } catch (error) {
    reportError(error); // A bug in a handler must not be treated as a lost connection.
  }
}

function showConnectionError(message) {
  idleMessage = message;
  if (activeRequest) showOutcome(messages.INTERRUPTED);
  else if (currentMessage !== messages.INTERRUPTED) showIdleMessage();
}

/** Subscribe to the daemon's events, and reconnect whenever the stream ends. It never returns. */
async function receiveEvents() {
  let connectionErrorMessage = null;
  while (true) {
    let isUnauthorised = false;
    try {
      for await (const event of events(await call("/events"))) {
        if (connectionErrorMessage) showIdleMessage(); // Remove the last connection's outcome.
        connectionErrorMessage = null;
        dispatchDaemonEvent(event);
      }
    } catch (error) {
      isUnauthorised = error.status === HTTP_UNAUTHORISED;
    }
    const message = isUnauthorised ? messages.UNAUTHORISED : messages.RECONNECTING;
    if (message !== connectionErrorMessage) showConnectionError(message);
    connectionErrorMessage = message;
    hideDriveNotice();
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
  }
}

function sendKey(key) {
  // A failure is ignored, because receiveEvents reports a daemon that has stopped.
  call(`/keys/${key}`, { method: "POST" }).catch(() => {});
}

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => sendKey(button.id));
}
// A long press would open the context menu, from which a signer could leave the kiosk.
addEventListener("contextmenu", (event) => event.preventDefault());

await receiveEvents();
