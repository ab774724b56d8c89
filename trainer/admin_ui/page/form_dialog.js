// The modal dialog for short forms and confirmations, and the fields that it can contain.

import { sendRequest } from "/client.js";
import { createElement, createName, getElement, isBusy, setBusy, setCancellable } from "/dom.js";

export const MAX_NAME_LENGTH = 200;

const dialog = getElement("form-dialog");
const submitButton = getElement("form-submit");
const cancelButton = getElement("form-cancel");

function setSubmitting(isSubmitting) {
  setBusy(submitButton, isSubmitting);
  setCancellable(dialog, cancelButton, !isSubmitting);
}

/**
 * Resolve to the result of `onSubmit` (true if it has none), or to null if the dialog is cancelled.
 * If `onSubmit` throws, the dialog stays open and shows the error. Falsy paragraphs and fields are omitted.
 */
export function showFormDialog({ title, paragraphs = [], fields = [], submitLabel, isDestructive = false, onSubmit }) {
  getElement("form-title").replaceChildren(...title);
  getElement("form-text").replaceChildren(...paragraphs.filter(Boolean).map((text) => createElement("p", {}, text)));
  getElement("form-fields").replaceChildren(...fields.filter(Boolean));
  getElement("form-error").textContent = "";
  submitButton.textContent = submitLabel;
  submitButton.className = isDestructive ? "primary danger" : "primary";
  dialog.role = isDestructive ? "alertdialog" : null;
  dialog.showModal();
  (dialog.querySelector("input") ?? cancelButton).focus();

  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (!dialog.open) resolve(null); // The event of an earlier use can arrive after reopening.
    };
    dialog.querySelector("form").onsubmit = async (event) => {
      event.preventDefault();
      if (isBusy(submitButton)) return;
      setSubmitting(true);
      try {
        const result = await onSubmit();
        resolve(result ?? true);
        dialog.close();
      } catch (error) {
        getElement("form-error").textContent = error.message;
      }
      setSubmitting(false);
    };
  });
}

export function createTextField(label, properties = {}) {
  const input = createElement("input", { autocomplete: "off", spellcheck: false, dir: "auto", ...properties });
  return { input, element: createElement("label", { className: "field" }, label, input) };
}

export function createCheckbox(label, checked = false) {
  const input = createElement("input", { type: "checkbox", checked });
  return { input, element: createElement("label", { className: "checkbox" }, input, label) };
}

/** Return {element, getSelectedGroups}: a checkbox for each known group, and a field for a new one. */
export async function createGroupsField(legend, initialGroups = ["default"]) {
  const knownGroups = await sendRequest("list-groups");
  const checkboxes = knownGroups.map((group) => createCheckbox(createName(group), initialGroups.includes(group)));
  const newGroupField = createTextField("A new group", { maxLength: MAX_NAME_LENGTH });
  const checkboxList = createElement(
    "div",
    { className: "checkbox-list" },
    ...checkboxes.map((checkbox) => checkbox.element),
  );
  return {
    element: createElement("fieldset", {}, createElement("legend", {}, legend), checkboxList, newGroupField.element),
    getSelectedGroups() {
      const groups = knownGroups.filter((_, index) => checkboxes[index].input.checked);
      const newGroup = newGroupField.input.value.trim();
      if (newGroup) groups.push(newGroup);
      if (!groups.length) throw new Error("Choose at least one group.");
      return groups;
    },
  };
}

cancelButton.onclick = () => {
  if (!isBusy(cancelButton)) dialog.close();
};
