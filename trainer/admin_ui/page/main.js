// The entry point: switches between the views, and polls the server's status.

import { setPadConnected } from "/capture_dialog.js";
import { createLatestFetcher, notifyWorkspaceChanged, onWorkspaceChanged, sendRequest } from "/client.js";
import { getElement, setLiveText } from "/dom.js";
import { isJobRunning, showDelivery, showDriveOptions, showJob, showJobResult } from "/drive.js";
import "/fleet.js";

// The status is polled and not streamed: a browser allows six connections for all of its tabs.
const POLL_INTERVAL_MS = 250;
const IDLE_POLL_INTERVAL_TICKS = 6; // Applies while no job is running.

const fetchStatus = createLatestFetcher("get-status");
const searchInput = getElement("search");

let currentViewId = null;
let changeToken = null;

function showView(viewId) {
  currentViewId = viewId;
  for (const view of document.querySelectorAll("main")) view.hidden = view.id !== viewId;
  for (const element of document.querySelectorAll(".needs-workspace")) element.hidden = viewId === "setup";
  for (const id of ["users", "fleet"]) getElement(`show-${id}`).ariaCurrent = String(id === viewId);
}

function showSetupView(workspaceDirectory) {
  getElement("workspace-directory").textContent = workspaceDirectory;
  if (currentViewId === "setup") return;
  showView("setup");
  getElement("create-workspace").focus();
}

function showPadStatus({ connected, model, problem }) {
  setPadConnected(connected);
  const indicator = getElement("pad-status");
  indicator.textContent = connected ? model : "No pad";
  indicator.title = problem ?? "";
  indicator.classList.toggle("connected", connected);
}

async function refreshStatus() {
  const status = await fetchStatus();
  if (!status) return;
  const hasWorkspace = "change_token" in status;
  if (!hasWorkspace) {
    showSetupView(status.workspace_directory);
    return;
  }
  if (currentViewId === null || currentViewId === "setup") {
    showView("users");
    searchInput.focus();
  }
  showPadStatus(status.pad);
  showDriveOptions(status.mounted_drives, status.last_drive_path);
  showDelivery(status.delivery);
  showJob(status.job);
  if (changeToken === null || (status.change_token !== changeToken && !isJobRunning())) {
    changeToken = status.change_token;
    notifyWorkspaceChanged();
  }
}

async function pollStatus() {
  try {
    await refreshStatus();
    setLiveText(getElement("connection-error"), "");
  } catch (error) {
    showDelivery(null);
    setLiveText(getElement("connection-error"), error.message);
  }
}

function handleSearchShortcut(event) {
  if (event.key !== "/" || currentViewId === "setup" || document.querySelector("dialog[open]")) return;
  const isInEmptySearch = event.target === searchInput && !searchInput.value;
  if (event.target.matches("input") && !isInEmptySearch) return;
  event.preventDefault();
  showView("users");
  searchInput.select();
  searchInput.focus();
}

function showUnhandledError({ reason }) {
  if (currentViewId === "setup") getElement("setup-error").textContent = reason.message;
  else showJobResult({ title: "That did not work", lines: [reason.message], is_failure: true });
}

// A change made in this tab must not wait for the next poll, which a browser delays in a hidden tab.
onWorkspaceChanged(pollStatus);
addEventListener("focus", pollStatus);
addEventListener("keydown", handleSearchShortcut);
addEventListener("unhandledrejection", showUnhandledError);
getElement("show-users").onclick = () => showView("users");
getElement("show-fleet").onclick = () => {
  showView("fleet");
  notifyWorkspaceChanged();
};
getElement("create-workspace").onclick = () => sendRequest("create-workspace").then(refreshStatus);

for (let tick = 0; ; tick++) {
  if (isJobRunning() || tick % IDLE_POLL_INTERVAL_TICKS === 0) await pollStatus();
  await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
}
