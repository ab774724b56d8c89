"""Complete workflows of a clerk, in Chromium."""

import pytest

from edge.pad import EmulatedPad
from tests.trainer.admin_ui.helpers import USER, enrol_at_terminal, generate_signatures
from tests.trainer.admin_ui.page_helpers import (
    confirm_action,
    draw_signature,
    draw_signature_with_pen,
    expect,
    get_button,
    get_drive_input,
    start_enrolment,
    update_drive,
)
from trainer.synthetic import SyntheticSubject

MARKUP_USER = "Žofie / <img src=x onerror=alert(1)> ../李"
MAX_TAB_PRESS_COUNT = 25


def enrol_with_one_replayed_sample(page, user, references):
    start_enrolment(page, user)
    for number, reference in enumerate(references, start=1):
        expect(page.locator("#prompt")).to_contain_text(f"Signature {number} of 5")
        if number == 2:
            draw_signature(page, references[0])
            expect(page.locator("#feedback")).to_contain_text("a copy of another")
            expect(page.locator("#prompt")).to_contain_text("Signature 2 of 5")
        draw_signature(page, reference)
    expect(page.locator("#feedback")).to_contain_text("Enrolled from 5 signatures")


def approve_terminal_at_second_attempt(page, name, fingerprint):
    get_button(page, f"Approve {name}").click()
    fingerprint_input = page.get_by_label("Fingerprint, from")
    expect(fingerprint_input).to_have_value("")
    assert fingerprint not in page.content()
    fingerprint_input.fill("0" * 32)
    get_button(page, "Approve").click()
    expect(page.locator("#form-error")).to_contain_text("request with the fingerprint")
    fingerprint_input.fill(fingerprint)
    get_button(page, "Approve").click()


def test_new_fleet_set_up_on_page_verifies_at_terminal(
    page, open_admin_page, empty_deployment, subject, references
):
    deployment = empty_deployment
    drive_directory = deployment.drive_directory
    open_admin_page(deployment)
    get_button(page, "Create the workspace").click()

    enrol_with_one_replayed_sample(page, MARKUP_USER, references)
    get_button(page, "Try a signature now").click()
    draw_signature_with_pen(page, subject.generate_genuine(5))
    expect(page.locator("#feedback strong")).to_have_text("Accepted")
    get_button(page, "Try another").click()
    draw_signature(page, SyntheticSubject(2).generate_genuine(0))
    expect(page.locator("#feedback strong")).to_have_text("Not accepted")
    get_button(page, "Close").click()
    expect(page.locator("#user-name")).to_have_text(MARKUP_USER)

    get_drive_input(page).fill(str(drive_directory))
    get_button(page, "Update the USB drive").click()
    expect(page.locator("#job-result")).to_contain_text("is mounted")
    assert not drive_directory.exists()
    drive_directory.mkdir()
    update_drive(page, 1)

    (pairing,) = deployment.run_edge("pair", drive_directory, "--name", "counter", "--json").records
    page.reload()
    expect(get_drive_input(page)).to_have_value(str(drive_directory))
    page.get_by_role("button", name="Terminals").click()
    update_drive(page, 2)
    expect(page.locator("#job-result")).to_contain_text("counter; see Terminals")
    approve_terminal_at_second_attempt(page, "counter", pairing["fingerprint"])
    update_drive(page, 3)

    deployment.run_edge("update", drive_directory)
    genuine_verdict = deployment.verify_signature(MARKUP_USER, subject.generate_genuine(6))
    forgery_verdict = deployment.verify_signature(MARKUP_USER, subject.generate_forgery(0))
    assert genuine_verdict.decision == "accept"
    assert forgery_verdict.decision == "reject"


def test_user_enrolled_on_pad_is_accepted_in_trial_and_at_terminal(
    page, open_admin_page, deployment
):
    *references, trial_probe, terminal_probe = generate_signatures(seed=2, count=7)
    prompt = page.locator("#prompt")
    with EmulatedPad("stu", paced=False) as pad:
        open_admin_page(deployment, pad.spec)
        expect(page.locator("#pad-status")).to_contain_text("STU")
        start_enrolment(page, "cancelled user")
        expect(prompt).to_contain_text("Sign on the pad")
        page.keyboard.press("Escape")  # This must release the pad.

        start_enrolment(page, "bo")
        for number, reference in enumerate(references, start=1):
            expect(prompt).to_have_text(f"Signature {number} of 5. Sign on the pad, then press OK.")
            pad.play(reference)
        expect(page.get_by_role("img", name="taken")).to_have_count(5)
        get_button(page, "Try a signature now").click()
        expect(prompt).to_have_text("Sign on the pad, then press OK.")
        pad.play(trial_probe)
        expect(page.locator("#feedback strong")).to_have_text("Accepted")
        get_button(page, "Close").click()

    expect(page.locator("#user-rows bdi")).to_have_text([USER, "bo"])
    get_drive_input(page).fill(str(deployment.drive_directory))
    update_drive(page, 3)
    deployment.run_edge("update", deployment.drive_directory)
    assert deployment.verify_signature("bo", terminal_probe).decision == "accept"


def move_focus_to(page, target, key="Tab"):
    expect(target).to_be_visible()
    for _ in range(MAX_TAB_PRESS_COUNT):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    pytest.fail(f"{key} never reaches {target}")


def activate_button(page, name, key="Tab"):
    move_focus_to(page, get_button(page, name), key)
    page.keyboard.press("Enter")


def test_enrolment_update_search_and_removal_work_by_keyboard(page, open_admin_page, deployment):
    user = "Ørsted, Bo"
    keyboard = page.keyboard
    focused_element = page.locator(":focus")
    job_result = page.locator("#job-result")
    signatures = generate_signatures(seed=2, count=4)
    paths = deployment.write_signatures("bo", [*signatures, signatures[3]])
    open_admin_page(deployment)

    expect(focused_element).to_have_accessible_name("Find a person")
    activate_button(page, "Enrol a person", "Shift+Tab")
    expect(focused_element).to_have_accessible_name("Id, as the point of sale will give it")
    keyboard.type(user)
    move_focus_to(page, page.get_by_label("A new group"))
    keyboard.type("north\n")
    move_focus_to(page, page.get_by_role("radio", name="This screen"), "Shift+Tab")
    keyboard.press("ArrowRight")
    with page.expect_file_chooser() as chooser_info:
        activate_button(page, "Choose files")
    chooser_info.value.set_files(paths)
    expect(page.locator("#feedback")).to_contain_text("Left out 4.csv: a copy")
    expect(focused_element).to_have_text("Try a signature now")
    keyboard.press("Escape")

    move_focus_to(page, get_drive_input(page))
    keyboard.type(f"{deployment.drive_directory}\n")
    expect(job_result).to_contain_text("People trained: 1.")
    (record,) = deployment.run_trainer("group", user, "--json").records
    assert record["groups"] == ["default", "north"]
    activate_button(page, "Update the USB drive")
    expect(job_result).to_contain_text("Update 4 is on the USB drive")

    keyboard.type("/øRST\n")
    expect(focused_element).to_have_text(user)
    activate_button(page, "Remove…")
    expect(focused_element).to_have_text("Cancel")
    keyboard.press("Enter")
    expect(focused_element).to_have_text("Remove…")
    keyboard.press("Enter")
    activate_button(page, "Remove for good")
    expect(job_result).to_contain_text(f"“{user}” is erased")
    expect(page.locator("#user-count")).to_have_text("Nobody found")
    expect(focused_element).to_have_accessible_name("Find a person")
    records = deployment.run_trainer("users", "--json").records
    assert [record["user"] for record in records] == [USER]


def test_collected_enrolments_and_lock_are_resolved_on_page(page, open_admin_page, deployment):
    annex = deployment.add_terminal("annex")
    supervisor = deployment.add_supervisor()
    annex.run_edge("update", deployment.drive_directory)
    enrol_at_terminal(deployment, "bo", 2, supervisor)
    enrol_at_terminal(annex, "bo", 3, supervisor)
    enrol_at_terminal(annex, "cy", 4, supervisor)
    deployment.run_trainer("lock", USER)
    open_admin_page(deployment)
    get_drive_input(page).fill(str(deployment.drive_directory))
    update_drive(page, 5)
    expect(page.locator("#job-result")).to_contain_text("in conflict: bo; choose under Terminals")

    get_button(page, "Terminals 4 to see to").click()
    expect(page.get_by_text("Conflict: enrolled at")).to_have_count(2)
    get_button(page, "Compare bo from annex").click()
    for button_name, submit_label in [
        ("Accept bo from annex", "Accept"),
        ("Decline cy from annex", "Decline"),
        (f"Unlock {USER}", "Unlock"),
    ]:
        confirm_action(page, button_name, submit_label)
        expect(get_button(page, button_name)).to_have_count(0)

    expect(page.locator("#attention-count")).to_be_hidden()
    expect(page.get_by_role("row", name="annex")).to_contain_text("2 changes")
    (fleet,) = deployment.run_trainer("fleet", "--json").records
    assert fleet["users"] == 2
    assert fleet["enrolments_waiting"] == 0
    assert fleet["locked"] == []
    (probe_path,) = deployment.write_signatures("probes", [SyntheticSubject(3).generate_genuine(6)])
    deployment.run_trainer("train")
    deployment.run_trainer("verify", "bo", probe_path)
