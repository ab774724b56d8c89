// The text of the screen. A message is {tone, icon, title, text}, and addresses the signer.

const ASK_STAFF = "Please ask a member of staff.";
const REQUIRED_SIGNATURE_COUNT = 5;
const INSUFFICIENT_INK = "That was too short for a full signature.";
const EXCESSIVE_DURATION = "That was too long for one signature.";
// The causes that a signer can correct, in order of priority, by their value in `reason_codes`.
const RETRY_CAUSE_BY_CODE = {
  capture_timeout: "The time to sign ran out.",
  dot_only: INSUFFICIENT_INK,
  insufficient_ink: INSUFFICIENT_INK,
  signing_started_early: "The pad was not ready yet.",
  capture_too_long: EXCESSIVE_DURATION,
  excessive_duration: EXCESSIVE_DURATION,
  pen_resting: "The pen was resting on the pad.",
  too_simple: "That is too easy to copy, so we need your full name.",
  outlier: "One of your signatures differs from the others.",
};
const DEFAULT_RETRY_CAUSE = "That signature could not be used.";
const TONE_BY_UPDATE_PHASE = { done: "good", refused: "bad" };

export const WELCOME = createMessage(
  "plain", "pen", "Welcome", "We will ask for your signature in a moment.",
);
export const NO_PAD = createMessage("warn", "alert", "No signature pad", ASK_STAFF);
export const RECONNECTING = createMessage(
  "plain", "clock", "One moment, please", "Reconnecting to the terminal…",
);
export const UNAUTHORISED = createMessage("warn", "lock", "This screen is not set up", ASK_STAFF);
export const INTERRUPTED = createMessage(
  "warn", "alert", "Signing was interrupted", `The terminal stopped. ${ASK_STAFF}`,
);
export const WAITING_FOR_PAD_PROMPT = "One moment, please…";

function createMessage(tone, icon, title, text) {
  return { tone, icon, title, text };
}

function formatCount(count, singular, plural = `${singular}s`) {
  return `${count} ${count === 1 ? singular : plural}`;
}

function describeRetryCause(reasonCodes = []) {
  const code = Object.keys(RETRY_CAUSE_BY_CODE).find((key) => reasonCodes.includes(key));
  return code ? RETRY_CAUSE_BY_CODE[code] : DEFAULT_RETRY_CAUSE;
}

function describeLockoutDelay(delayS) {
  const duration =
    delayS < 60
      ? formatCount(Math.ceil(delayS), "second")
      : formatCount(Math.ceil(delayS / 60), "minute");
  return `You can try again in ${duration}.`;
}

function describeSignatureCount(signatureCount) {
  return `We have ${signatureCount} of ${REQUIRED_SIGNATURE_COUNT} signatures.`;
}

export function createVerdictMessage(verdict) {
  const successText = verdict.provisional
    ? "Thank you. Your registration is still to be confirmed."
    : "Thank you.";
  switch (verdict.decision) {
    case "accept":
      return createMessage("good", "tick", "Signature accepted", successText);
    case "override":
      return createMessage("good", "tick", "Approved by a supervisor", successText);
    case "retry": {
      const cause = describeRetryCause(verdict.reason_codes);
      return createMessage("warn", "alert", "No signature taken", `${cause} ${ASK_STAFF}`);
    }
    default:
      return createRejectionMessage(verdict);
  }
}

function createRejectionMessage({ locked: isLocked, retry_after_s: delayS }) {
  const title = "Signature not accepted";
  if (isLocked) return createMessage("bad", "lock", title, `Signing is now locked. ${ASK_STAFF}`);
  if (delayS) return createMessage("bad", "clock", title, describeLockoutDelay(delayS));
  return createMessage("bad", "cross", title, ASK_STAFF);
}

export function createEnrolledMessage({ strength, signature_count: signatureCount }) {
  if (signatureCount && signatureCount < REQUIRED_SIGNATURE_COUNT) {
    const text = `${describeSignatureCount(signatureCount)} ${ASK_STAFF}`;
    return createMessage("warn", "alert", "Signature partly registered", text);
  }
  if (strength === "weak") {
    const text = `Your signatures vary a lot. ${ASK_STAFF}`;
    return createMessage("warn", "alert", "Signature registered", text);
  }
  return createMessage("good", "tick", "Signature registered", "Thank you. That is all we need.");
}

export function createErrorMessage(error, isEnrolment) {
  switch (error.code) {
    case "cancelled":
      return createMessage("plain", "cross", "Cancelled", "No signature was confirmed.");
    case "interrupted":
      return INTERRUPTED;
    case "locked":
      return createMessage("bad", "lock", "Signing is locked", ASK_STAFF);
    case "delayed":
      return createMessage("warn", "clock", "Please wait", describeLockoutDelay(error.retry_after_s));
    case "no_pad":
      return isEnrolment ? createIncompleteEnrolmentMessage(error) : NO_PAD;
    case "unusable": // Only an enrolment ends with it. A verification has the decision `retry`.
      return createIncompleteEnrolmentMessage(error);
    default:
      return createMessage("bad", "alert", "We could not finish", ASK_STAFF);
  }
}

function createIncompleteEnrolmentMessage({ code, signature_count: signatureCount }) {
  const sentences = [];
  if (code === "no_pad") sentences.push("The pad is not connected.");
  if (signatureCount) sentences.push(describeSignatureCount(signatureCount));
  if (!sentences.length) sentences.push("We have too few signatures.");
  sentences.push(ASK_STAFF);
  return createMessage("warn", "alert", "Registration not finished", sentences.join(" "));
}

/** Return the {progress, prompt} of a `ready` event. `isRetry` is true after a retry notice. */
export function describeCapture({ number, of: total }, { isEnrolment, isRetry }) {
  if (!isEnrolment) {
    const progress = number > 1 ? `Try ${number} of ${total}` : "";
    return { progress, prompt: "Please sign on the pad, then press OK." };
  }
  const progress = `Signature ${number} of ${total}`;
  return { progress, prompt: getEnrolmentPrompt(number, total, isRetry) };
}

function getEnrolmentPrompt(number, total, isRetry) {
  if (isRetry) return "Please sign again, as you usually do.";
  if (number === 1) return `To register, please sign on the pad ${total} times, as you usually do.`;
  if (number === total) return "Thank you. One last time, please.";
  return "Thank you. Please sign again, in the same way.";
}

export function describeRetry({ reason_codes: reasonCodes }) {
  return `${describeRetryCause(reasonCodes)} Please sign again.`;
}

export function describeNonMatch({ tries_left: remainingCount }) {
  const remainingTries = formatCount(remainingCount, "try", "tries");
  return `That did not match. Please sign again: ${remainingTries} left.`;
}

/** The only text for staff. It has the daemon's message, with quotation marks for backticks. */
export function describeDriveNotice({ phase, message, pull: isRemovable, is_mounted: isMounted }) {
  // A notice without a message reports no outcome, whatever its phase.
  const tone = message ? (TONE_BY_UPDATE_PHASE[phase] ?? "plain") : "plain";
  const text = message?.replace(/`([^`]*)`/g, "“$1”");
  return { tone, advice: getRemovalAdvice(isRemovable, isMounted), text };
}

function getRemovalAdvice(isRemovable, isMounted) {
  if (!isRemovable) return "Do not remove the USB drive yet.";
  if (isMounted) return "Eject the USB drive, and then remove it.";
  return "You can remove the USB drive.";
}
