// The footer: the USB drive's path, the update button, and the progress and result of a job.

import { notifyWorkspaceChanged, sendRequest } from "/client.js";
import { describeDelivery } from "/delivery.js";
import {
  createElement,
  createNotice,
  formatNumber,
  formatSentence,
  getElement,
  isBusy,
  setBusy,
  setLiveText,
} from "/dom.js";
import { showFormDialog } from "/form_dialog.js";

const STEP_LABELS = {
  collecting: "Collecting from terminals",
  training: "Training",
  writing: "Writing the USB drive",
};
const EMPTY_SUMMARY = { tone: "plain", text: "" };

const pathInput = getElement("drive-path");
const updateButton = getElement("update-drive");
const cancelButton = getElement("cancel-job");
const progressBar = document.querySelector("progress");

let currentJob = null;
let deliverySummary = EMPTY_SUMMARY;
let driveOptionsJson = null; // The arguments of the last call of `showDriveOptions`.
let isPathTyped = false;

export const getDrivePath = () => pathInput.value;
export const isJobRunning = () => currentJob !== null && !currentJob.result;
export const onDriveChanged = (listener) => addEventListener("drive-changed", listener);
const notifyDriveChanged = () => dispatchEvent(new Event("drive-changed"));

/** Unless a path was typed, select `lastPath`, or else the only one of `mountedPaths`. */
export function showDriveOptions(mountedPaths, lastPath) {
  const json = JSON.stringify([mountedPaths, lastPath]);
  if (json === driveOptionsJson) return;
  driveOptionsJson = json;
  const paths = new Set([...mountedPaths, lastPath].filter(Boolean));
  const options = Array.from(paths, (value) => createElement("option", { value }));
  getElement("drive-options").replaceChildren(...options);
  if (!isPathTyped) pathInput.value = lastPath ?? (mountedPaths.length === 1 ? mountedPaths[0] : "");
  notifyDriveChanged();
}

/** `delivery` is null while the server does not respond. */
export function showDelivery(delivery) {
  deliverySummary = delivery ? describeDelivery(delivery) : EMPTY_SUMMARY;
  if (!isJobRunning()) showSummary(deliverySummary);
}

function showSummary({ tone, text }) {
  getElement("summary").dataset.tone = tone;
  setLiveText(getElement("summary"), text);
}

/** Responses can arrive out of order, and each result must be displayed only once. */
function isJobUpdateNew(job) {
  if (job.number !== currentJob?.number) return !currentJob || job.number > currentJob.number;
  return !currentJob.result || (job.is_dismissed && !currentJob.is_dismissed);
}

export function showJob(job) {
  if (!job || !isJobUpdateNew(job)) return;
  currentJob = job;
  const isRunning = isJobRunning();
  const isCancellable = isRunning && job.job_type === "drive_update";
  setBusy(updateButton, isRunning);
  progressBar.hidden = !isRunning;
  if (!isCancellable && document.activeElement === cancelButton) updateButton.focus();
  cancelButton.hidden = !isCancellable;
  if (isRunning) {
    hideJobResult();
    showJobProgress(job);
    return;
  }
  showSummary(deliverySummary);
  if (job.is_dismissed) hideJobResult();
  else showJobResult(job.result);
  notifyWorkspaceChanged();
}

function showJobProgress({ job_type: jobType, step, completed_count: completedCount, total_count: totalCount }) {
  const label = jobType === "removal" ? "Erasing" : `${STEP_LABELS[step] ?? "Starting"}; leave the drive in`;
  showSummary({ tone: "plain", text: `${label}…` });
  const hasCount = completedCount < totalCount;
  const countText = hasCount ? `${formatNumber(completedCount)} of ${formatNumber(totalCount)}` : "";
  getElement("summary").dataset.count = countText;
  if (hasCount && completedCount) progressBar.value = completedCount / totalCount;
  else progressBar.removeAttribute("value");
}

function hideJobResult() {
  getElement("job-result").hidden = true;
  getElement("job-result-text").replaceChildren();
}

function createRevertList(reverts) {
  const items = reverts.map((change) => createElement("li", {}, formatSentence(change)));
  return createElement("ul", { className: "reverts" }, ...items);
}

/** The argument has the fields of `BackgroundJobResult` in jobs.py. */
export function showJobResult({ title, lines, warnings = [], is_failure: isFailure, unconfirmed_reverts: reverts = [] }) {
  getElement("job-result").hidden = false;
  getElement("job-result").dataset.tone = isFailure ? "bad" : "plain";
  getElement("job-result-text").replaceChildren(
    createElement("strong", {}, title),
    createElement("p", {}, lines.map(formatSentence).join(" ")),
    reverts.length ? createRevertList(reverts) : "",
    ...warnings.map((warning) => createNotice("warn", formatSentence(warning))),
  );
  getElement("revert").hidden = !reverts.length;
  getElement("revert").onclick = () => confirmReverts(reverts);
}

/** The job fails again if the update would revert a change that is not in `reverts`. */
async function confirmReverts(reverts) {
  const job = await showFormDialog({
    title: ["Revert these changes?"],
    paragraphs: [
      "The update on the USB drive is overwritten, and each terminal that gets it goes back to this workspace’s state.",
    ],
    fields: [createRevertList(reverts)],
    submitLabel: "Revert and update the drive",
    isDestructive: true,
    onSubmit: () => sendRequest("update-drive", { drive_path: getDrivePath(), confirmed_reverts: reverts }),
  });
  if (!job) return;
  showJob(job);
  updateButton.focus();
}

async function startDriveUpdate(event) {
  event.preventDefault();
  if (isBusy(updateButton)) return;
  setBusy(updateButton, true);
  try {
    showJob(await sendRequest("update-drive", { drive_path: getDrivePath() }));
  } catch (error) {
    setBusy(updateButton, isJobRunning());
    showJobResult({ title: "The USB drive is not updated", lines: [error.message], is_failure: true });
  }
}

function dismissJobResult() {
  if (currentJob?.result && !currentJob.is_dismissed) {
    currentJob.is_dismissed = true;
    // A failure is harmless: a server that has stopped no longer has the result.
    sendRequest("dismiss-job", { job_number: currentJob.number }).catch(() => {});
  }
  hideJobResult();
  updateButton.focus();
}

getElement("drive-form").onsubmit = startDriveUpdate;
getElement("dismiss").onclick = dismissJobResult;
cancelButton.onclick = () => sendRequest("cancel-job");
pathInput.oninput = () => {
  isPathTyped = pathInput.value !== "";
};
pathInput.onchange = notifyDriveChanged;
