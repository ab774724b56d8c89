// The People view: the searchable list of users, and the details of the selected user.

import { startEnrolment, startTrial } from "/capture_tasks.js";
import { createLatestFetcher, notifyWorkspaceChanged, onWorkspaceChanged, sendRequest } from "/client.js";
import {
  createBadge,
  createElement,
  createName,
  createPreviews,
  formatCount,
  formatNumber,
  formatSentence,
  getElement,
  setLiveText,
} from "/dom.js";
import { showJob } from "/drive.js";
import { createGroupsField, showFormDialog } from "/form_dialog.js";

const MAX_LARGE_ID_LENGTH = 60; // A longer id is shown in a smaller font.
const LOCK_LABELS = { desktop: "Locked", terminal: "Locked out" };
export const LOCK_DESCRIPTIONS = {
  desktop: "Locked by the desktop. No supervisor can lift or override this lock.",
  terminal: "Locked out by a terminal, after failed attempts. A supervisor can lift or override this lockout.",
};

const searchInput = getElement("search");
const userRows = getElement("user-rows");
const fetchSearchResult = createLatestFetcher("search-users");
const fetchUserDetails = createLatestFetcher("get-user");

let searchResult = { query: null, offset: 0, page_size: 0, total_count: 0, users: [] };
let selectedUser = null;
let userDetails = null;
let shouldFocusDetails = false; // True if `selectedUser` was selected with the keyboard.
let pendingKey = null; // A key pressed in `searchInput` before the result for its value arrived.

const getRowButtons = () => [...userRows.querySelectorAll("button")];
const isSearchResultCurrent = () => searchResult.query === searchInput.value;

function createStatusBadges({ lock_origin: lockOrigin, is_trained: isTrained }) {
  const badges = [];
  if (lockOrigin) badges.push(createBadge("bad", LOCK_LABELS[lockOrigin]));
  if (!isTrained) badges.push(createBadge("warn", "Not trained yet"));
  return badges;
}

async function searchUsers(offset = isSearchResultCurrent() ? searchResult.offset : 0) {
  const query = searchInput.value;
  const response = await fetchSearchResult({ query, offset });
  if (!response) return;
  const focusedIndex = getRowButtons().indexOf(document.activeElement);
  if (query !== searchResult.query || response.offset !== searchResult.offset) userRows.scrollTop = 0;
  searchResult = { ...response, query };
  userRows.replaceChildren(...searchResult.users.map(createUserRow));
  markSelectedRow();
  if (focusedIndex >= 0) focusRow(focusedIndex);
  showResultCount(searchResult);
  showNoSelectionText(searchResult);
  handlePendingKey();
}

function showResultCount({ query, offset, page_size: pageSize, total_count: totalCount, users }) {
  const hasSeveralPages = totalCount > pageSize;
  const range = hasSeveralPages ? `${formatNumber(offset + 1)}–${formatNumber(offset + users.length)} of ` : "";
  const total = totalCount ? formatCount(totalCount, "person", "people") : "Nobody";
  const suffix = query.trim() ? " found" : "";
  setLiveText(getElement("user-count"), range + total + suffix);
  getElement("previous-page").hidden = !hasSeveralPages;
  getElement("next-page").hidden = !hasSeveralPages;
}

function showNoSelectionText({ query, total_count: totalCount }) {
  const isWorkspaceEmpty = !totalCount && !query.trim();
  getElement("no-selection-title").textContent = isWorkspaceEmpty ? "Nobody is enrolled yet" : "Choose a person";
  getElement("no-selection-text").textContent = isWorkspaceEmpty
    ? "Enrol the first person. They sign five times, on a pad or on this screen."
    : "Find them in the list, to try a signature, change their groups or remove them.";
}

function handlePendingKey() {
  if (!isSearchResultCurrent()) return;
  if (pendingKey === "Enter") userRows.querySelector("button")?.click();
  if (pendingKey === "ArrowDown") focusRow(0);
  pendingKey = null;
}

function createUserRow(summary) {
  const { user, groups } = summary;
  const onclick = ({ detail: clickCount }) => {
    shouldFocusDetails = clickCount === 0;
    selectUser(user);
  };
  const button = createElement(
    "button",
    { onclick, title: user },
    createName(user),
    ...createStatusBadges(summary),
    createElement("span", { className: "muted" }, groups.join(", ")),
  );
  return createElement("li", {}, button);
}

/** The list is a single tab stop. The arrow keys move the focus within it. */
function markSelectedRow() {
  const selectedIndex = searchResult.users.findIndex(({ user }) => user === selectedUser);
  for (const [index, button] of getRowButtons().entries()) {
    button.ariaCurrent = String(index === selectedIndex);
    button.tabIndex = index === Math.max(selectedIndex, 0) ? 0 : -1;
  }
}

/** A negative `index` focuses `searchInput`, and one beyond the end focuses the last row. */
function focusRow(index) {
  const buttons = getRowButtons();
  (buttons[Math.min(index, buttons.length - 1)] ?? searchInput).focus();
}

async function selectUser(user) {
  selectedUser = user;
  markSelectedRow();
  let details = null;
  if (user) {
    try {
      details = await fetchUserDetails({ user });
      if (!details) return;
    } catch {
      // The user may have been removed, so show no details.
    }
  }
  if (user === selectedUser) showUserDetails(details);
}

function showUserDetails(details) {
  userDetails = details;
  const heading = getElement("user-name");
  getElement("user-details").hidden = !details;
  getElement("no-selection").hidden = Boolean(details);
  heading.replaceChildren(details ? createName(details.user) : "");
  getElement("references").replaceChildren(...createPreviews(details?.previews ?? []));
  if (!details) return;
  heading.classList.toggle("long", details.user.length > MAX_LARGE_ID_LENGTH);
  const badges = createStatusBadges(details);
  if (details.has_legal_hold) badges.push(createBadge("plain", "Legal hold"));
  if (!badges.length) badges.push(createBadge("good", "Trained"));
  getElement("user-badges").replaceChildren(...badges);
  getElement("user-groups").replaceChildren(...details.groups.map((group) => createBadge("plain", createName(group))));
  getElement("user-error").textContent = details.error ? formatSentence(details.error) : "";
  getElement("user-lock").textContent = LOCK_DESCRIPTIONS[details.lock_origin] ?? "";
  showLockButtons(details.lock_origin);
  if (shouldFocusDetails) heading.focus();
  shouldFocusDetails = false;
}

/** A terminal's lockout shows both buttons. If the focused one is hidden, the other gets the focus. */
function showLockButtons(lockOrigin) {
  const buttons = [getElement("lock"), getElement("unlock")];
  const focusedButton = buttons.find((button) => button === document.activeElement);
  getElement("lock").hidden = lockOrigin === "desktop";
  getElement("unlock").hidden = lockOrigin === null;
  if (focusedButton?.hidden) buttons.find((button) => !button.hidden).focus();
}

function onEnrolled(user) {
  selectedUser = user;
  notifyWorkspaceChanged();
}

export function confirmLockChange(user, isLocked) {
  const label = isLocked ? "Lock" : "Unlock";
  const explanation = isLocked
    ? "From the next USB drive on, no terminal takes their signature, and no supervisor can lift or override the lock."
    : "Check who they are first: a lock may mean that someone kept trying to sign as them. " +
      "Terminals lift it with the next USB drive.";
  return showFormDialog({
    title: [`${label} `, createName(user), "?"],
    paragraphs: [explanation],
    submitLabel: label,
    onSubmit: () => sendRequest("set-lock", { user, is_locked: isLocked }).then(notifyWorkspaceChanged),
  });
}

async function showGroupsDialog({ user, groups }) {
  const groupsField = await createGroupsField("Whose terminals get this person", groups);
  showFormDialog({
    title: ["Groups of ", createName(user)],
    fields: [groupsField.element],
    submitLabel: "Save",
    onSubmit: () =>
      sendRequest("set-groups", { user, groups: groupsField.getSelectedGroups() }).then(notifyWorkspaceChanged),
  });
}

async function confirmRemoval({ user, has_legal_hold: hasLegalHold }) {
  const job = await showFormDialog({
    title: ["Remove ", createName(user), " for good?"],
    paragraphs: [
      "Their signatures and their model are erased from this desktop now, and from each terminal with the next USB drive.",
      hasLegalHold && "They are under a legal hold, so their ink stays in the audit logs.",
      createElement("strong", {}, "This cannot be undone."),
    ],
    submitLabel: "Remove for good",
    isDestructive: true,
    onSubmit: () => sendRequest("remove-user", { user }),
  });
  if (!job) return;
  showJob(job);
  await selectUser(null);
  searchInput.focus();
}

getElement("enrol-user").onclick = () => {
  const suggestedUser = searchResult.total_count ? "" : searchInput.value.trim();
  startEnrolment({ suggestedUser }, onEnrolled);
};
getElement("enrol-again").onclick = () => startEnrolment({ existingUser: userDetails.user }, onEnrolled);
getElement("start-trial").onclick = () => startTrial(userDetails.user);
getElement("lock").onclick = () => confirmLockChange(userDetails.user, true);
getElement("unlock").onclick = () => confirmLockChange(userDetails.user, false);
getElement("change-groups").onclick = () => showGroupsDialog(userDetails);
getElement("remove").onclick = () => confirmRemoval(userDetails);
getElement("previous-page").onclick = () => searchUsers(Math.max(searchResult.offset - searchResult.page_size, 0));
getElement("next-page").onclick = () => searchUsers(searchResult.offset + searchResult.page_size);
searchInput.oninput = () => {
  pendingKey = null;
  searchUsers(0);
};
searchInput.onkeydown = ({ key, isComposing }) => {
  if (isComposing || !["Enter", "ArrowDown"].includes(key)) return;
  pendingKey = key;
  if (isSearchResultCurrent()) handlePendingKey();
  else searchUsers();
};
userRows.onkeydown = (event) => {
  const index = getRowButtons().indexOf(event.target);
  const targetIndex = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: Infinity }[event.key];
  if (targetIndex === undefined) return;
  event.preventDefault();
  focusRow(targetIndex);
};
onWorkspaceChanged(() => Promise.all([searchUsers(), selectUser(selectedUser)]));
