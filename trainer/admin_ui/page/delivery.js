// The footer's summary of which changes have reached the last USB drive and the terminals.

import { formatCount } from "/dom.js";

/** Return {tone, text}. The text recommends delivering the drive only if it has every change. */
export function describeDelivery(delivery) {
  const {
    untrained_count: untrainedCount,
    unfinished_erasure_count: unfinishedErasureCount,
    terminal_count: terminalCount,
    unconfirmed_count: unconfirmedCount,
    rejecting_count: rejectingCount,
  } = delivery;
  const pendingWork = [
    untrainedCount && `${formatCount(untrainedCount, "person", "people")} to train`,
    unfinishedErasureCount && `${formatCount(unfinishedErasureCount, "erasure")} to finish`,
  ].filter(Boolean);
  const notes = [
    ...pendingWork,
    !terminalCount && "No terminal is approved yet",
    rejectingCount && `${formatCount(rejectingCount, "terminal")} reported errors; see Terminals`,
  ].filter(Boolean);
  const createSummary = (tone, ...parts) => ({ tone, text: [...parts, ...notes].join(" · ") });

  if (!terminalCount && delivery.update_number === null) return createSummary("plain");
  if (!delivery.is_drive_current || pendingWork.length) {
    return createSummary("warn", "The USB drive lacks changes: update it");
  }
  if (unconfirmedCount) {
    const update = `Update ${delivery.update_number}, on ${delivery.drive_path}`;
    return createSummary(
      "plain",
      `${update}, holds every change: eject it and take it to the terminals`,
      `${formatCount(unconfirmedCount, "terminal")} yet to confirm`,
    );
  }
  if (notes.length) return createSummary(rejectingCount ? "warn" : "plain");
  return createSummary("good", "Every terminal has confirmed every change");
}
