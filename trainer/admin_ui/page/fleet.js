// The Terminals view: the table of terminals, pairing requests, pending enrolments and locked users.

import { createLatestFetcher, notifyWorkspaceChanged, onWorkspaceChanged, sendRequest } from "/client.js";
import {
  createBadge,
  createElement,
  createName,
  formatCount,
  formatNumber,
  formatSentence,
  getElement,
} from "/dom.js";
import { getDrivePath, onDriveChanged } from "/drive.js";
import { createCheckbox, createGroupsField, createTextField, showFormDialog } from "/form_dialog.js";
import { createDecisionButtons, showEvidence } from "/pending_enrolments.js";
import { confirmLockChange, LOCK_DESCRIPTIONS } from "/users.js";

const MAX_EXPANDED_GROUP_COUNT = 3;
const MAX_LISTED_ERASURE_COUNT = 5;

const fetchFleet = createLatestFetcher("get-fleet");
const fetchPairingRequests = createLatestFetcher("list-pairing-requests");
const table = getElement("terminals").querySelector("table");
const columnHeadings = Array.from(table.tHead.rows[0].cells, (cell) => cell.textContent.trim());

let fleet = { terminals: [], pending_enrolment_count: 0, locked_user_count: 0 };
let pairingRequestNames = [];

async function refreshFleet() {
  const response = await fetchFleet();
  if (!response) return;
  fleet = response;
  getElement("fleet-fingerprint").textContent = fleet.fingerprint;
  getElement("no-terminals").hidden = fleet.terminals.length > 0;
  table.hidden = !fleet.terminals.length;
  table.tBodies[0].replaceChildren(...fleet.terminals.flatMap(createTerminalRows));
  const enrolmentItems = fleet.pending_enrolments.map(createEnrolmentItem);
  showActionList("pending-enrolments", enrolmentItems, fleet.pending_enrolment_count);
  showActionList("locked-users", fleet.locked_users.map(createLockedUserItem), fleet.locked_user_count);
}

async function refreshPairingRequests() {
  const names = await fetchPairingRequests({ drive_path: getDrivePath() });
  if (!names || JSON.stringify(names) === JSON.stringify(pairingRequestNames)) return;
  pairingRequestNames = names;
  showActionList("pairing-requests", names.map(createPairingRequestItem));
}

/** `totalCount` exceeds `items.length` if the server truncated the list. */
function showActionList(sectionId, items, totalCount = items.length) {
  const section = getElement(sectionId);
  const hadFocus = section.contains(document.activeElement);
  section.hidden = !totalCount;
  section.querySelector("ul").replaceChildren(...items);
  const truncationNote = totalCount > items.length ? `the first ${items.length} of ${totalCount}` : "";
  section.querySelector("h2 span")?.replaceChildren(truncationNote);
  if (hadFocus) (section.querySelector("button") ?? getElement("terminals").querySelector("h1")).focus();
  showAttentionCount();
}

function showAttentionCount() {
  const faultyTerminals = fleet.terminals.filter((terminal) => terminal.errors.length && !terminal.revoked);
  const count =
    pairingRequestNames.length + fleet.pending_enrolment_count + fleet.locked_user_count + faultyTerminals.length;
  getElement("attention-count").hidden = !count;
  getElement("attention-count").textContent = `${count} to see to`;
}

/** The button opens a dialog. Its accessible name is `label` followed by `targetName`. */
function createActionButton(label, targetName, onclick, { isPrimary = false } = {}) {
  const className = isPrimary ? "small primary" : "small";
  return createElement("button", { className, ariaLabel: `${label} ${targetName}`, onclick }, `${label}…`);
}

function createActionItem(name, details, ...buttons) {
  const heading = createElement("strong", {}, createName(name));
  const description = createElement("span", { className: "muted" }, ...details);
  return createElement(
    "li",
    {},
    createElement("p", {}, heading, " ", description),
    createElement("div", { className: "actions" }, ...buttons),
  );
}

function createPairingRequestItem(name) {
  const button = createActionButton("Approve", name, () => showApprovalDialog(name), { isPrimary: true });
  return createActionItem(name, ["left a request on the USB drive"], button);
}

function createLockedUserItem({ user, lock_origin: lockOrigin }) {
  return createActionItem(
    user,
    [LOCK_DESCRIPTIONS[lockOrigin]],
    lockOrigin === "terminal" && createActionButton("Lock", user, () => confirmLockChange(user, true)),
    createActionButton("Unlock", user, () => confirmLockChange(user, false)),
  );
}

/** An enrolment with a conflict can be accepted or declined only in the evidence dialog. */
function createEnrolmentItem(enrolment) {
  const { user, terminal, supervisor, conflict } = enrolment;
  const details = ["at ", createName(terminal), ", by ", createName(supervisor)];
  const createEvidenceButton = (label, options) =>
    createActionButton(label, `${user} from ${terminal}`, () => showEvidence(user), options);
  if (!conflict) {
    return createActionItem(user, details, createEvidenceButton("View"), ...createDecisionButtons(enrolment));
  }
  details.push(" ", createBadge("warn", `Conflict: ${conflict}`));
  return createActionItem(user, details, createEvidenceButton("Compare", { isPrimary: true }));
}

function createGroupList(groups) {
  const text = groups.join(", ");
  if (groups.length <= MAX_EXPANDED_GROUP_COUNT) return text;
  return createElement("details", {}, createElement("summary", {}, formatCount(groups.length, "group")), text);
}

function createNumberCell(value, unit = "") {
  return createElement("td", { className: "number" }, value === null ? "–" : formatNumber(value) + unit);
}

function createPendingChangesBadge(terminal) {
  if (terminal.revoked) return createBadge("bad", "Revoked");
  if (terminal.has_all_changes) return createBadge("good", "Nothing");
  return createBadge("warn", terminal.pending_changes);
}

function createTerminalNotes(terminal) {
  const createNote = (tone, text) => createElement("p", { tone }, text);
  const notes = terminal.errors.map((error) => createNote("bad", formatSentence(error)));
  const erasureIds = terminal.erasures_pending;
  if (erasureIds.length) {
    const listedIds = erasureIds.slice(0, MAX_LISTED_ERASURE_COUNT);
    if (listedIds.length < erasureIds.length) listedIds.push("…");
    const erasureCount = formatCount(erasureIds.length, "erasure");
    notes.push(createNote("warn", `${erasureCount} still to reach it: ${listedIds.join(", ")}`));
  }
  if (terminal.revoked) {
    const userCount = formatCount(terminal.exposed_user_count, "person", "people");
    notes.push(createNote("warn", `It may hold the signatures of ${userCount}.`));
  }
  return notes;
}

/** Return the terminal's row, and a second row if it has notes. */
function createTerminalRows(terminal) {
  const lastSeenDate = terminal.last_seen && new Date(terminal.last_seen);
  const percentages = [terminal.accept_percent, terminal.reject_percent, terminal.retry_percent];
  const cells = [
    createElement("th", { scope: "row" }, createName(terminal.name)),
    createElement("td", { className: "groups" }, createGroupList(terminal.groups)),
    createElement("td", {}, createPendingChangesBadge(terminal)),
    createElement("td", { className: "date" }, lastSeenDate?.toLocaleDateString([], { dateStyle: "medium" }) ?? "never"),
    createNumberCell(terminal.users),
    createNumberCell(terminal.verifications),
    ...percentages.map((percentage) => createNumberCell(percentage, " %")),
  ];
  // A narrow window hides the table's header, and labels each cell with `data-heading`.
  for (const [index, cell] of cells.entries()) cell.dataset.heading = columnHeadings[index];
  const row = createElement("tr", {}, ...cells);
  const notes = createTerminalNotes(terminal);
  if (!notes.length) return [row];
  return [row, createElement("tr", { className: "notes" }, createElement("td", { colSpan: cells.length }, ...notes))];
}

async function showApprovalDialog(name) {
  const existingTerminal = fleet.terminals.find((terminal) => terminal.name === name && !terminal.revoked);
  const fingerprintField = createTextField("Fingerprint, from the terminal’s own display", {
    required: true,
    maxLength: 100,
    className: "code",
    placeholder: Array(8).fill("····").join("-"),
  });
  const groupsField = await createGroupsField("Groups: whose signatures it gets", existingTerminal?.groups);
  const replaceCheckbox = createCheckbox("Revoke, for good, the terminal that has this name now");
  showFormDialog({
    title: ["Approve ", createName(name)],
    paragraphs: ["Anyone can put a request on a USB drive. The fingerprint proves that this one is your terminal’s."],
    fields: [fingerprintField.element, groupsField.element, existingTerminal && replaceCheckbox.element],
    submitLabel: "Approve",
    async onSubmit() {
      await sendRequest("approve-terminal", {
        drive_path: getDrivePath(),
        name,
        fingerprint: fingerprintField.input.value,
        groups: groupsField.getSelectedGroups(),
        replace: replaceCheckbox.input.checked,
      });
      notifyWorkspaceChanged();
    },
  });
}

async function refreshPairingRequestsIfLoaded() {
  if (fleet.fingerprint) await refreshPairingRequests();
}

onWorkspaceChanged(() => Promise.all([refreshFleet(), refreshPairingRequests()]));
onDriveChanged(refreshPairingRequestsIfLoaded);
addEventListener("focus", refreshPairingRequestsIfLoaded);
