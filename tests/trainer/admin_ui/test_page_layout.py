"""In Chromium: the longest names and many groups overflow no view and hide no button."""

import shutil

import pytest

from tests.trainer.admin_ui.helpers import enrol_at_terminal, import_terminal_lockout
from tests.trainer.admin_ui.page_helpers import expect, get_button, get_drive_input
from trainer.training.runner import TrainingResult

UNBROKEN_ID = "W" * 200
SPACED_ID = ("Wolfeschlegelstein Hausen " * 8)[:200]
TERMINAL_NAME = "T" * 200
GROUPS = ["G" * 200, ("Region North West " * 12)[:200], *(f"branch-{index}" for index in range(40))]
GROUP_OPTIONS = [argument for name in GROUPS for argument in ("--group", name)]
VIEWPORT_SIZES = [(360, 700), (820, 640), (1000, 700), (1200, 760)]

LIST_FAULTS_SCRIPT = """() => {
  const root = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.documentElement;
  const describeElement = (element) => `${element.tagName}#${element.id} ${element.textContent.slice(0, 30)}`;
  const faults = [];
  for (const element of [root, ...root.querySelectorAll("*")]) {
    if (!element.checkVisibility() || element.matches("input, .notice:empty")) continue;
    const isTruncated = getComputedStyle(element).textOverflow === "ellipsis";
    if (!isTruncated && element.clientWidth && element.scrollWidth > element.clientWidth + 1) {
      faults.push(`overflows: ${describeElement(element)}`);
    }
    if (!element.matches("button")) continue;
    // A dialog's own buttons must show without scrolling.
    if (!element.matches("dialog > * > button, #form-dialog button")) element.scrollIntoView({block: "center"});
    const {left, right, top, bottom} = element.getBoundingClientRect();
    const corners = [[left + 8, top + 4], [right - 8, bottom - 4]];
    if (!corners.every((corner) => element.contains(document.elementFromPoint(...corner)))) {
      faults.push(`hidden: ${describeElement(element)}`);
    }
  }
  return faults;
}"""  # noqa: E501


@pytest.fixture
def long_names_deployment(deployment, monkeypatch):
    """A workspace older than the drive, with a conflict, a lockout and a pairing request."""
    monkeypatch.setattr("trainer.admin_ui.drives.train_pending_users", lambda *_: TrainingResult())
    terminal = deployment.add_terminal(TERMINAL_NAME, *GROUP_OPTIONS)
    supervisor = deployment.add_supervisor("S" * 200)
    terminal.run_edge("update", deployment.drive_directory)
    enrol_at_terminal(terminal, UNBROKEN_ID, 2, supervisor)
    enrol_at_terminal(terminal, "C" * 200, 2, supervisor)
    for user in (UNBROKEN_ID, SPACED_ID):
        deployment.enrol_user(user, 3, *GROUP_OPTIONS)
    deployment.run_trainer("collect", deployment.drive_directory)
    import_terminal_lockout(deployment, UNBROKEN_ID)
    deployment.run_edge(
        "pair",
        deployment.drive_directory,
        "--name",
        "R" * 200,
        "--state",
        deployment.directory / "new",
    )
    later_workspace = shutil.copytree(
        deployment.workspace_directory, deployment.directory / "later"
    )
    deployment.run_trainer("group", UNBROKEN_ID, "default", "--workspace", later_workspace)
    deployment.run_trainer("push", deployment.drive_directory, "--workspace", later_workspace)
    return deployment


def test_long_names_overflow_nothing_and_hide_no_get_button(
    page, open_admin_page, long_names_deployment
):
    deployment = long_names_deployment
    faults = {}

    def check_view(name, selector):
        expect(page.locator(selector)).to_be_visible()
        for width, height in VIEWPORT_SIZES:
            page.set_viewport_size({"width": width, "height": height})
            faults[name, width] = page.evaluate(LIST_FAULTS_SCRIPT)

    def check_dialog(button_name, selector="#form-dialog"):
        get_button(page, button_name).click()
        check_view(button_name[:12], selector)
        page.keyboard.press("Escape")
        expect(page.locator(selector)).to_be_hidden()

    open_admin_page(deployment)
    get_drive_input(page).fill(str(deployment.drive_directory))
    get_button(page, "Update the USB drive").click()
    check_view("job result", "#revert")
    check_dialog("Revert…")
    get_button(page, "Dismiss").click()
    for user in (SPACED_ID, UNBROKEN_ID):
        page.locator("#user-rows button", has_text=user).click()
        expect(page.locator("#user-name")).to_have_text(user)
        check_view(user[:4], "#user-details")
    for name in ("Enrol a person", "Enrol again", "Change groups", "Lock", "Unlock", "Remove…"):
        check_dialog(name)
    check_dialog("Try a signature", "#capture-dialog")
    get_button(page, "Enrol again").click()
    check_dialog("Continue", "#capture-dialog")
    page.locator("#show-fleet").click()
    page.locator("summary").click()
    check_view("terminals", "#pairing-requests")
    check_dialog(f"Approve {'R' * 200}")
    check_dialog(f"Accept {'C' * 200} from {TERMINAL_NAME}")
    check_dialog(f"Compare {UNBROKEN_ID} from {TERMINAL_NAME}", "#evidence")

    assert {name: view_faults for name, view_faults in faults.items() if view_faults} == {}
