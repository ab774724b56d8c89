// The dialog that captures signatures from the pad, the screen or files, for one task at a time.
//
// A task (see capture_tasks.js) has:
//   title                   The nodes of the heading.
//   route, body             The streaming request to which each signature is added as `source`.
//   getPrompt(sourceType)   The instruction for "pad", "screen" or "file".
//   onResult(result)
// and optionally:
//   initialSourceType
//   onFilesStored(result)   If present, several files are sent at once, to "enrol-from-files".
//   hasUnsavedSamples()     If it returns true, onInterrupt(lines) is called instead of closing.
//   onClose()
//
// The dialog's `data-mode` is a source type during a capture, and otherwise "idle", "paused" or "choice".

import { InkCanvas } from "/shared/ink.js";
import { sendRequest, streamRequest } from "/client.js";
import { createElement, getElement, isBusy, setBusy, setCancellable, setLiveText } from "/dom.js";
import { PointerRecorder } from "/pointer.js";

const MAX_UPLOAD_MB = 11; // In base64, this stays below MAX_REQUEST_BYTES in handlers.py.
const PAD_KEYS = ["ok", "clear"]; // Also the ids of their buttons.

const dialog = getElement("capture-dialog");
const closeButton = getElement("capture-close");
const continueButton = getElement("continue");
const previewCanvas = new InkCanvas(getElement("preview-canvas"));
const pointerRecorder = new PointerRecorder(getElement("pointer-canvas"), updateKeyButtons);
const sourceRadios = [...dialog.querySelectorAll("[name=source]")];

let task = null;
let requestController = null; // The AbortController of the running request.
let isPadConnected = false;
let isDiscarding = false;

const getSourceType = () => sourceRadios.find((radio) => radio.checked).value;
const showPrompt = (text) => setLiveText(getElement("prompt"), text);

export function setPadConnected(isConnected) {
  isPadConnected = isConnected;
}

export function openDialog(newTask) {
  task = newTask;
  isDiscarding = false;
  getElement("capture-title").replaceChildren(...task.title);
  getElement("samples").replaceChildren();
  closeButton.textContent = "Cancel";
  getElement("sources").hidden = false;
  getElement("file-input").multiple = Boolean(task.onFilesStored);
  getElement("choose-files").textContent = task.onFilesStored ? "Choose files" : "Choose a file";
  const sourceType = task.initialSourceType ?? (isPadConnected ? "pad" : "screen");
  for (const radio of sourceRadios) {
    radio.checked = radio.value === sourceType;
    radio.disabled = false;
  }
  if (!dialog.open) dialog.showModal();
  restartCapture();
}

export function showFeedback({ tone, title = "", lines }) {
  const feedback = getElement("feedback");
  feedback.dataset.tone = tone;
  feedback.replaceChildren(...lines.map((line) => createElement("p", {}, line)));
  if (title) feedback.prepend(createElement("strong", {}, title));
}

export function setSourceLocked(isLocked) {
  for (const radio of sourceRadios) radio.disabled = isLocked && !radio.checked;
}

/** Prompt for the next signature from the selected source. */
export function startCapture({ shouldMoveFocus = true } = {}) {
  const sourceType = getSourceType();
  setMode(sourceType, task.getPrompt(sourceType));
  if (shouldMoveFocus) getElement(sourceType === "file" ? "choose-files" : "ok").focus();
  if (sourceType !== "pad") return;
  showPrompt("Getting the pad ready…");
  submitSignature({ type: "pad" });
}

/** Clear the feedback, and then call `startCapture`. */
export function restartCapture({ shouldMoveFocus } = {}) {
  showFeedback({ tone: "plain", lines: [] });
  startCapture({ shouldMoveFocus });
}

/** Stop capturing, and offer one button. `onContinue` receives the selected source type. */
export function stopCapture({ prompt, previewPoints = [], continueLabel, onContinue, isFinished = true }) {
  setMode("idle", prompt);
  previewCanvas.add(previewPoints);
  previewCanvas.centre();
  getElement("capture-area").hidden = isFinished && !previewPoints.length;
  if (isFinished) closeButton.textContent = "Close";
  showButton(continueButton, continueLabel, () => onContinue(getSourceType()));
  if (isFinished || !sourceRadios.includes(document.activeElement)) continueButton.focus();
}

/** Abort the capture, and hide every button until `showChoices` or `stopCapture` is called. */
export function pauseCapture() {
  setMode("paused", "One moment…");
  getElement("capture-area").hidden = true;
}

/** Offer to discard or continue an incomplete task, and to store it if `storeLabel` is given. */
export function showChoices({ prompt, discardLabel, storeLabel, onStore }) {
  setMode("choice", prompt);
  getElement("capture-area").hidden = true;
  showButton(getElement("discard"), discardLabel, discardTask);
  if (storeLabel) showButton(getElement("store-samples"), storeLabel, onStore);
  showButton(continueButton, "Continue signing", () => restartCapture());
  continueButton.focus();
}

function showButton(button, label, onclick) {
  button.textContent = label;
  button.onclick = onclick;
  button.hidden = false;
}

function discardTask() {
  isDiscarding = true;
  dialog.close();
}

/** Let the task ask for confirmation before it loses samples. Return false if it has none. */
function interruptTask(lines = []) {
  if (isDiscarding || !task.hasUnsavedSamples?.()) return false;
  if (!["paused", "choice"].includes(dialog.dataset.mode)) task.onInterrupt(lines);
  return true;
}

/** Abort the running request, and clear both canvases. */
function setMode(mode, prompt) {
  requestController?.abort();
  requestController = null;
  dialog.dataset.mode = mode;
  getElement("discard").hidden = true;
  getElement("store-samples").hidden = true;
  getElement("capture-area").hidden = false;
  showPrompt(prompt);
  previewCanvas.clear();
  pointerRecorder.clear();
}

function updateKeyButtons() {
  const isPadMode = dialog.dataset.mode === "pad";
  const isDisabled = isPadMode ? previewCanvas.empty : pointerRecorder.isEmpty || requestController !== null;
  for (const key of PAD_KEYS) setBusy(getElement(key), isDisabled);
}

function handleCaptureEvent({ event, points }) {
  if (event === "ready") showPrompt(task.getPrompt("pad"));
  if (event === "checking") showPrompt("Checking…");
  if (event === "ink") previewCanvas.add(points);
  if (event === "cleared") previewCanvas.clear();
  updateKeyButtons();
}

/** Call `startRequest(signal)`. Its result is ignored if the mode changes before it arrives. */
async function runRequest(startRequest, onResult) {
  requestController = new AbortController();
  const { signal } = requestController;
  updateKeyButtons();
  try {
    const result = await startRequest(signal);
    if (!signal.aborted) onResult(result);
  } catch (error) {
    if (!signal.aborted) handleRequestError(error);
  }
}

function handleRequestError(error) {
  const lines = error.message.split(/\n\s*/);
  showFeedback({ tone: "bad", lines });
  if (getSourceType() !== "pad") {
    startCapture();
    return;
  }
  if (interruptTask(lines)) return;
  stopCapture({
    prompt: "The pad took no signature.",
    continueLabel: "Ask again",
    onContinue: () => restartCapture(),
    isFinished: false,
  });
}

function streamSignature(source, signal) {
  return streamRequest(task.route, { ...task.body, source }, signal, handleCaptureEvent);
}

function submitSignature(source) {
  runRequest((signal) => streamSignature(source, signal), task.onResult);
}

/** Resolve to the JSON form of `UploadedFile` in sources.py. */
function readFile(file) {
  return new Promise((resolve) => {
    const resolveUpload = (data) => resolve({ type: "file", name: file.name, data });
    const reader = new FileReader();
    reader.onload = () => resolveUpload(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => resolveUpload(null); // The server lists it with the other invalid files.
    reader.readAsDataURL(file);
  });
}

function readFiles(files) {
  if (files.length > 1 && !task.onFilesStored) throw new Error("Give one file at a time.");
  const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
  if (totalBytes > MAX_UPLOAD_MB * 2 ** 20) {
    throw new Error(`That is over ${MAX_UPLOAD_MB} MB, far more than signatures take. Check the files.`);
  }
  return Promise.all(files.map(readFile));
}

function setStoring(isStoring) {
  setSourceLocked(isStoring);
  setCancellable(dialog, closeButton, !isStoring);
}

async function storeFiles(files) {
  setStoring(true);
  try {
    return await sendRequest("enrol-from-files", { ...task.body, files: await readFiles(files) });
  } finally {
    setStoring(false);
  }
}

async function streamFile(files, signal) {
  const [upload] = await readFiles(files);
  return streamSignature(upload, signal);
}

function submitFiles(files) {
  if (requestController || !files.length || dialog.dataset.mode !== "file") return;
  showPrompt("Checking…");
  if (task.onFilesStored) runRequest(() => storeFiles(files), task.onFilesStored);
  else runRequest((signal) => streamFile(files, signal), task.onResult);
}

function pressKey(key) {
  if (isBusy(getElement(key))) return;
  if (getSourceType() === "pad") sendRequest("press-pad-key", { key });
  else if (key === "clear") pointerRecorder.clear();
  else submitSignature(pointerRecorder.source);
}

for (const key of PAD_KEYS) getElement(key).onclick = () => pressKey(key);
for (const radio of sourceRadios) radio.onchange = () => restartCapture({ shouldMoveFocus: false });
getElement("choose-files").onclick = () => getElement("file-input").click();
getElement("file-input").onchange = ({ target }) => {
  submitFiles([...target.files]);
  target.value = ""; // Otherwise choosing the same files again fires no event.
};
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault(); // Otherwise the browser navigates to the file.
  if (dialog.open) submitFiles([...event.dataTransfer.files]);
});
addEventListener("beforeunload", (event) => {
  if (dialog.open && task.hasUnsavedSamples?.()) event.preventDefault();
});
closeButton.onclick = () => {
  if (isBusy(closeButton) || interruptTask()) return;
  dialog.close();
};
dialog.addEventListener("cancel", (event) => {
  if (interruptTask()) event.preventDefault();
});
dialog.onclose = () => {
  if (dialog.open) return;
  if (interruptTask()) {
    dialog.showModal(); // A browser lets a page prevent only the first of consecutive Escape presses.
    return;
  }
  setMode("idle", "");
  getElement("samples").replaceChildren();
  task.onClose?.();
};
