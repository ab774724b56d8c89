// DOM helpers. A string is only ever inserted as text, because ids and messages may contain markup.

import { InkCanvas } from "/shared/ink.js";

export const getElement = (id) => document.getElementById(id);

/** `tone` sets the `data-tone` attribute. Falsy `children` are omitted. */
export function createElement(tagName, { tone, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  if (tone) element.dataset.tone = tone;
  element.append(...children.filter(Boolean));
  return element;
}

/** Isolate `name`, so that a right-to-left script does not reorder the text around it. */
export const createName = (name) => createElement("bdi", {}, name);

export const createBadge = (tone, text) => createElement("span", { className: "badge", tone }, text);

export const createNotice = (tone, text) => createElement("p", { className: "notice", tone }, text);

/** Return a list item that draws `points`, as returned by `create_preview` in users.py. */
export function createPreview(points, label) {
  const canvas = createElement("canvas", { role: "img", ariaLabel: label });
  new InkCanvas(canvas).add(points);
  return createElement("li", {}, canvas);
}

export const createPreviews = (previews) =>
  previews.map((points, index) => createPreview(points, `Signature ${index + 1}`));

export const formatNumber = (value) => value.toLocaleString("en");

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

/** Capitalise and punctuate a message from the server. A leading file name keeps its case. */
export function formatSentence(message) {
  const quotedText = message.replace(/`([^`]*)`/g, "“$1”");
  const text = quotedText.replace(/^[a-z](?=[a-z']*[ ,;])/, (letter) => letter.toUpperCase());
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

/** Assign `text` only if it differs: a screen reader announces every assignment to a live region. */
export function setLiveText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Unlike `disabled`, `aria-disabled` lets `button` keep the keyboard focus. */
export function setBusy(button, isButtonBusy) {
  button.ariaDisabled = String(isButtonBusy);
}

export const isBusy = (button) => button.ariaDisabled === "true";

/** A request that stores data cannot be cancelled, so `dialog` must stay open while one runs. */
export function setCancellable(dialog, cancelButton, isCancellable) {
  setBusy(cancelButton, !isCancellable);
  dialog.closedBy = isCancellable ? "closerequest" : "none";
  dialog.oncancel = () => isCancellable; // For browsers without `closedBy`.
}
