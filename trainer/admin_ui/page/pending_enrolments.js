// Enrolments made at terminals: the evidence dialog for one user id, and the Accept and Decline buttons.

import { createLatestFetcher, notifyWorkspaceChanged, onWorkspaceChanged, sendRequest } from "/client.js";
import {
  createBadge,
  createElement,
  createName,
  createNotice,
  createPreviews,
  formatSentence,
  getElement,
} from "/dom.js";
import { showFormDialog } from "/form_dialog.js";

const dialog = getElement("evidence");
const dialogTitle = getElement("evidence-title");
const fetchEvidence = createLatestFetcher("get-evidence");

let displayedUser = null;
let displayedJson = null;

/** Return the Accept and Decline buttons. Accepting `enrolment` declines `conflictingEnrolments`. */
export function createDecisionButtons(enrolment, { isAcceptable = true, conflictingEnrolments = [] } = {}) {
  const conflictingTerminals = conflictingEnrolments.map(({ terminal }) => terminal);
  const acceptParagraphs = [
    "They join that terminal’s groups, and reach the other terminals with the next USB drive.",
    enrolment.conflict && `Conflict: ${enrolment.conflict}. Make sure that this is the right person.`,
    conflictingTerminals.length && `This declines the enrolment at ${conflictingTerminals.join(" and at ")}.`,
  ];
  const declineParagraphs = [
    "The terminal drops this enrolment with the next USB drive. Until then it still verifies against it.",
  ];
  return [
    isAcceptable && createDecisionButton(enrolment, true, acceptParagraphs),
    createDecisionButton(enrolment, false, declineParagraphs),
  ];
}

function showAcceptanceWarnings(user, warnings) {
  return showFormDialog({
    title: [createName(user), " is accepted with fewer signatures"],
    paragraphs: warnings.map(formatSentence),
    submitLabel: "OK",
    onSubmit: () => {},
  });
}

function createDecisionButton({ subject_id: subjectId, user, terminal }, isAccepted, paragraphs) {
  const label = isAccepted ? "Accept" : "Decline";
  const body = { subject_id: subjectId, is_accepted: isAccepted };
  const submitDecision = async () => {
    const response = await sendRequest("decide-enrolment", body);
    notifyWorkspaceChanged();
    return response;
  };
  const confirmDecision = async () => {
    const response = await showFormDialog({
      title: [`${label} `, createName(user), ", as enrolled at ", createName(terminal), "?"],
      paragraphs,
      submitLabel: label,
      isDestructive: !isAccepted,
      onSubmit: submitDecision,
    });
    if (response?.warnings.length) await showAcceptanceWarnings(user, response.warnings);
  };
  const className = isAccepted ? "small primary" : "small";
  const ariaLabel = `${label} ${user} from ${terminal}`;
  return createElement("button", { className, ariaLabel, onclick: confirmDecision }, `${label}…`);
}

function createEvidenceCard({ user, facts, previews, error, conflict }, badge, buttons = []) {
  const factRows = Object.entries(facts).flatMap(([label, value]) => [
    createElement("dt", {}, label),
    createElement("dd", {}, createName(value)),
  ]);
  return createElement(
    "section",
    { className: "card" },
    createElement("p", { className: "badges" }, badge, createElement("strong", {}, createName(user))),
    conflict && createNotice("warn", `Conflict: ${conflict}`),
    error && createNotice("bad", formatSentence(error)),
    createElement("ol", { className: "previews" }, ...createPreviews(previews)),
    createElement("dl", {}, ...factRows),
    createElement("div", { className: "actions" }, ...buttons),
  );
}

/** Return whether `displayedUser` has a pending enrolment, or null if a later request was sent. */
async function refreshEvidence() {
  const evidence = await fetchEvidence({ user: displayedUser });
  if (!evidence) return null;
  const { users, pending_enrolments: enrolments } = evidence;
  const json = JSON.stringify(evidence);
  if (json === displayedJson) return true;
  displayedJson = json;

  function createEnrolmentCard(enrolment) {
    const conflictingEnrolments = enrolments.filter((other) => other !== enrolment && other.user === enrolment.user);
    const buttons = createDecisionButtons(enrolment, { isAcceptable: !users.length, conflictingEnrolments });
    return createEvidenceCard(enrolment, createBadge("warn", "Waiting"), buttons);
  }

  dialogTitle.replaceChildren("Enrolments of ", createName(displayedUser));
  getElement("evidence-note").hidden = !users.length;
  getElement("evidence-cards").replaceChildren(
    ...users.map((user) => createEvidenceCard(user, createBadge("good", "Enrolled"))),
    ...enrolments.map(createEnrolmentCard),
  );
  return enrolments.length > 0;
}

export async function showEvidence(user) {
  displayedUser = user;
  displayedJson = null;
  const hasPendingEnrolment = await refreshEvidence();
  if (!hasPendingEnrolment) return;
  dialog.showModal();
  dialogTitle.focus();
}

getElement("evidence-close").onclick = () => dialog.close();
dialog.onclose = () => {
  if (dialog.open) return;
  getElement("evidence-cards").replaceChildren();
  dialogTitle.replaceChildren();
  displayedJson = null;
};
onWorkspaceChanged(async () => {
  if (!dialog.open) return;
  const hasPendingEnrolment = await refreshEvidence();
  if (hasPendingEnrolment === false) dialog.close();
  if (document.activeElement !== document.body) return;
  const heading = dialog.open ? dialogTitle : getElement("terminals").querySelector("h1");
  heading.focus();
});
