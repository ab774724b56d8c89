// The two tasks of capture_dialog.js: an enrolment, and a trial verification.

import * as captureDialog from "/capture_dialog.js";
import { notifyWorkspaceChanged, sendRequest } from "/client.js";
import { createElement, createName, createPreview, formatCount, formatSentence, getElement } from "/dom.js";
import { createGroupsField, createTextField, MAX_NAME_LENGTH, showFormDialog } from "/form_dialog.js";

const INSTRUCTIONS = { pad: "Sign on the pad, then press OK.", screen: "Sign in the box, then press OK." };
const QUALITY_DESCRIPTIONS = {
  strong: "Strong: the signatures are much alike.",
  fair: "Fair: the signatures are alike enough.",
  weak: "Weak: the signatures differ much, which leaves a forger room. Better enrol again, with care.",
};
const DECISION_FEEDBACK = {
  accept: { tone: "good", title: "Accepted" },
  reject: { tone: "bad", title: "Not accepted" },
  retry: { tone: "warn", title: "No usable signature" },
};
const BLOCKED_MATCH_FEEDBACK = { tone: "warn", title: "A match, but a terminal refuses it" };
const NO_PEN_WARNING = "A hand signs differently with a finger or a mouse. If the terminals have pens, enrol with one.";

/** Enrol a new user, or replace the references of `existingUser`. `onEnrolled` receives the user id. */
export async function startEnrolment({ suggestedUser = "", existingUser = null }, onEnrolled) {
  const session = await (existingUser ? showReplacementDialog(existingUser) : showNewUserDialog(suggestedUser));
  if (session) captureDialog.openDialog(createEnrolmentTask(session, Boolean(existingUser), onEnrolled));
}

function showReplacementDialog(user) {
  return showFormDialog({
    title: ["Enrol ", createName(user), " again?"],
    paragraphs: ["Check who they are first. The new signatures replace those on file, once all are taken."],
    submitLabel: "Continue",
    onSubmit: () => sendRequest("start-enrolment", { user, groups: [], replace: true }),
  });
}

async function showNewUserDialog(suggestedUser) {
  const userField = createTextField("Id, as the point of sale will give it", {
    value: suggestedUser,
    required: true,
    maxLength: MAX_NAME_LENGTH,
  });
  const groupsField = await createGroupsField("Groups: whose terminals get this person");
  return showFormDialog({
    title: ["Enrol a person"],
    fields: [userField.element, groupsField.element],
    submitLabel: "Continue",
    onSubmit: () =>
      sendRequest("start-enrolment", { user: userField.input.value, groups: groupsField.getSelectedGroups() }),
  });
}

function createEnrolmentTask({ session_id: sessionId, user, required_count: requiredCount }, isReplacing, onEnrolled) {
  const body = { session_id: sessionId };
  let sampleCount = 0;
  let isStored = false;

  function showSamples(previews, slotCount) {
    sampleCount = previews.length;
    const slots = Array.from({ length: slotCount }, (_, index) => {
      if (index < sampleCount) return createPreview(previews[index], `Signature ${index + 1}, taken`);
      const className = index === sampleCount ? "current" : "remaining";
      return createElement("li", { className, ariaHidden: "true" }, String(index + 1));
    });
    getElement("samples").replaceChildren(...slots);
  }

  function showResult({ reference_count: referenceCount, quality_grade: grade, dropped }, notes = []) {
    isStored = true;
    const droppedNotes = Object.entries(dropped).map(([name, reason]) => formatSentence(`left out ${name}: ${reason}`));
    const warnings = [...droppedNotes, ...notes];
    const needsAttention = grade === "weak" || referenceCount < requiredCount || warnings.length > 0;
    captureDialog.showFeedback({
      tone: needsAttention ? "warn" : "good",
      title: `Enrolled from ${formatCount(referenceCount, "signature")}`,
      lines: [QUALITY_DESCRIPTIONS[grade], ...warnings],
    });
    getElement("sources").hidden = true;
    captureDialog.stopCapture({
      prompt: "The terminals get this person with the next USB drive.",
      continueLabel: "Try a signature now",
      onContinue: (sourceType) => startTrial(user, sourceType),
    });
    onEnrolled(user);
  }

  /** If `interruptionLines` is not null, the clerk must choose how to go on before the next capture. */
  function showProgress(progress, interruptionLines = null) {
    const { previews, quality_grade: grade, stop_reason: stopReason, result } = progress;
    const reasons = progress.reasons.map(formatSentence);
    const deviceWarnings = ["touch", "mouse"].includes(progress.device_type) ? [NO_PEN_WARNING] : [];
    showSamples(previews, result ? previews.length : requiredCount);
    if (result) {
      showResult(result, [...reasons, ...deviceWarnings]);
      return;
    }
    captureDialog.setSourceLocked(sampleCount > 0);
    const stopLines = stopReason ? [...reasons, formatSentence(stopReason)] : interruptionLines;
    if (stopLines) {
      showChoices(grade, stopLines);
      return;
    }
    if (reasons.length) {
      captureDialog.showFeedback({ tone: "warn", lines: reasons });
    } else if (sampleCount === 1 && deviceWarnings.length) {
      captureDialog.showFeedback({ tone: "warn", lines: deviceWarnings });
    } else {
      const gradeText = grade ? ` So far: ${grade}.` : "";
      captureDialog.showFeedback({ tone: "good", lines: [`Signature ${sampleCount} is taken.${gradeText}`] });
    }
    captureDialog.startCapture();
  }

  /** `grade` is null if there are too few samples to store. */
  function showChoices(grade, lines) {
    const signatures = formatCount(sampleCount, "signature");
    const storeLabel = isReplacing ? `Replace those on file with ${signatures}` : `Enrol from ${signatures}`;
    captureDialog.showFeedback({
      tone: "warn",
      title: `${sampleCount} of ${requiredCount} signatures taken`,
      lines: [...lines, grade ? `These alone are graded ${grade}.` : "That is too few to store."],
    });
    captureDialog.showChoices({
      prompt: "Nothing is stored yet.",
      discardLabel: sampleCount ? `Discard ${signatures}` : "Close",
      storeLabel: grade ? storeLabel : null,
      onStore: () => requestProgress("store-enrolment", []),
    });
  }

  async function requestProgress(route, interruptionLines) {
    captureDialog.pauseCapture();
    try {
      showProgress(await sendRequest(route, body), interruptionLines);
    } catch (error) {
      captureDialog.showFeedback({ tone: "bad", lines: [error.message] });
      captureDialog.showChoices({
        prompt: "padsign did not confirm the enrolment.",
        discardLabel: "Discard and close",
      });
    }
  }

  return {
    title: ["Enrol ", createName(user)],
    route: "add-enrolment-sample",
    body,
    getPrompt(sourceType) {
      if (!sampleCount) showSamples([], sourceType === "file" ? 0 : requiredCount);
      if (sourceType === "file") return `Give this person’s genuine signatures, one a file: ${requiredCount} is usual.`;
      return `Signature ${sampleCount + 1} of ${requiredCount}. ${INSTRUCTIONS[sourceType]}`;
    },
    onResult: showProgress,
    onFilesStored: showResult,
    hasUnsavedSamples: () => sampleCount > 0 && !isStored,
    onInterrupt: (lines) => requestProgress("get-enrolment-progress", lines),
    onClose: () => sendRequest("discard-enrolment", body).then(notifyWorkspaceChanged),
  };
}

export function startTrial(user, initialSourceType = null) {
  // Train while the user signs. If training fails, "run-trial" reports the same error.
  sendRequest("train-user", { user }).catch(() => {});
  captureDialog.openDialog({
    title: ["Try a signature of ", createName(user)],
    initialSourceType,
    route: "run-trial",
    body: { user },
    getPrompt: (sourceType) => INSTRUCTIONS[sourceType] ?? "Give the file of the signature to check.",
    onResult: showTrialResult,
    onClose: notifyWorkspaceChanged,
  });
}

/** Each of `cautions` is a reason for which a terminal refuses the signature even if it matches. */
function showTrialResult({ decision, support, reasons, cautions, ink }) {
  const lines = [
    ...cautions.map(formatSentence),
    support && formatSentence(support),
    reasons.map(formatSentence).join(" "),
  ];
  const isBlocked = decision === "accept" && cautions.length > 0;
  const feedback = isBlocked ? BLOCKED_MATCH_FEEDBACK : DECISION_FEEDBACK[decision];
  captureDialog.showFeedback({ ...feedback, lines: lines.filter(Boolean) });
  captureDialog.stopCapture({
    prompt: "This was only a test: it is not stored, and locks nobody.",
    previewPoints: ink,
    continueLabel: "Try another",
    onContinue: () => captureDialog.restartCapture(),
  });
}
