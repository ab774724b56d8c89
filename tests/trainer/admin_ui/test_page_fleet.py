"""The footer and the Terminals view in Chromium: delivery, conflicts, locks and reverts."""

from copy import replace

from edge.protocol.drive import UpdateDrive
from tests.helpers.fleet import add_pending_enrolment
from tests.trainer.admin_ui.helpers import (
    USER,
    enrol_at_terminal,
    import_terminal_lockout,
    revert_workspace,
)
from tests.trainer.admin_ui.page_helpers import (
    confirm_action,
    expect,
    get_button,
    get_drive_input,
    update_drive,
)
from trainer.synthetic import SyntheticSubject

OUTDATED_SUMMARY = "The USB drive lacks changes: update it"
DELIVERY_ADVICE = "take it to the terminals"
CONFIRMED_SUMMARY = "Every terminal has confirmed every change"


def test_summary_advises_delivery_only_while_drive_has_every_change(
    page, open_admin_page, deployment
):
    deployment.run_trainer("lock", USER)
    open_admin_page(deployment)
    summary = page.locator("#summary")
    expect(summary).to_have_text(OUTDATED_SUMMARY)
    get_drive_input(page).fill(str(deployment.drive_directory))
    update_drive(page, 3)
    expect(summary).to_contain_text(DELIVERY_ADVICE)

    page.get_by_role("button", name=USER).click()
    confirm_action(page, "Unlock", "Unlock")

    expect(summary).to_have_text(OUTDATED_SUMMARY)
    expect(page.locator("body")).not_to_contain_text(DELIVERY_ADVICE)


def test_decline_is_confirmed_only_by_receipt_after_next_push(page, open_admin_page, deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    deployment.sync_terminal()
    deployment.run_trainer("collect", deployment.drive_directory)
    open_admin_page(deployment)
    summary = page.locator("#summary")
    expect(summary).to_have_text(CONFIRMED_SUMMARY)
    page.locator("#show-fleet").click()

    confirm_action(page, "Decline bo from counter", "Decline")

    expect(summary).to_have_text(OUTDATED_SUMMARY)
    expect(page.get_by_role("row", name="counter")).to_contain_text("enrolment decisions")
    deployment.sync_terminal()
    expect(summary).to_contain_text(DELIVERY_ADVICE)
    deployment.run_trainer("collect", deployment.drive_directory)
    expect(summary).to_have_text(CONFIRMED_SUMMARY)
    expect(page.get_by_role("row", name="counter")).to_contain_text("Nothing")


def test_summary_with_untrained_user_reports_outdated_drive(page, open_admin_page, deployment):
    deployment.enrol_user("bo", 2)
    deployment.run_trainer("push", deployment.drive_directory)

    open_admin_page(deployment)

    expect(page.locator("#summary")).to_have_text(f"{OUTDATED_SUMMARY} · 1 person to train")


def test_conflicting_enrolment_shows_evidence_of_both_sides(page, open_admin_page, deployment):
    enrol_at_terminal(deployment, "bo", 2, deployment.add_supervisor())
    deployment.verify_signature("bo", SyntheticSubject(2).generate_genuine(5))
    deployment.run_edge("update", deployment.drive_directory)
    deployment.enrol_user("Bo", 3)
    deployment.run_trainer("lock", "Bo")
    deployment.run_trainer("collect", deployment.drive_directory)
    open_admin_page(deployment)
    page.locator("#show-fleet").click()
    expect(page.locator("#pending-enrolments button")).to_have_text(["Compare…"])

    get_button(page, "Compare bo from counter").click()

    user_card = page.locator("#evidence .card").nth(0)
    enrolment_card = page.locator("#evidence .card").nth(1)
    expect(user_card).to_contain_text("locked by the desktop")
    expect(enrolment_card).to_contain_text("manager")
    expect(enrolment_card).to_contain_text("1 accepted, 0 rejected")
    expect(enrolment_card).to_contain_text(
        deployment.run_trainer("enrolments", "--json").records[0]["clock"]
    )
    expect(page.locator("#evidence canvas")).to_have_count(10)
    page.wait_for_function(
        """() => [...document.querySelectorAll("#evidence canvas")].every((canvas) =>
          canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)
        )"""
    )
    expect(enrolment_card.get_by_role("button")).to_have_text(["Decline…"])
    confirm_action(page, "Decline bo from counter", "Decline")
    expect(page.locator("#evidence")).to_be_hidden()


def test_accepting_enrolment_names_signature_that_is_left_out(page, open_admin_page, deployment):
    signatures = [SyntheticSubject(2).generate_genuine(index) for index in range(5)]
    signatures[1] = replace(signatures[1], pressure=None)
    add_pending_enrolment(deployment, signatures)
    open_admin_page(deployment)
    page.locator("#show-fleet").click()
    dialog = page.locator("#form-dialog")

    get_button(page, "Accept bo from counter").click()
    get_button(dialog, "Accept").click()

    expect(dialog).to_contain_text("Left out signature 2: it has no pressure")
    expect(dialog).to_be_visible()


def test_locking_locked_out_user_creates_desktop_lock(page, open_admin_page, deployment):
    import_terminal_lockout(deployment, USER)
    open_admin_page(deployment)
    page.get_by_role("button", name=USER).click()
    expect(page.locator("#user-lock")).to_contain_text("A supervisor can lift")
    expect(get_button(page, "Unlock")).to_be_visible()

    confirm_action(page, "Lock", "Lock")

    expect(page.locator("#user-lock")).to_contain_text("No supervisor can lift")
    expect(page.locator(":focus")).to_have_text("Unlock")
    (record,) = deployment.run_trainer("fleet", "--json").records
    assert record["locked"] == [USER]
    assert record["locked_out"] == []


def test_update_after_restore_is_written_only_when_reverts_are_confirmed(
    page, open_admin_page, deployment
):
    revert_workspace(deployment)
    expected_manifest = UpdateDrive(deployment.drive_directory).read_manifest()
    open_admin_page(deployment)
    get_drive_input(page).fill(str(deployment.drive_directory))

    get_button(page, "Update the USB drive").click()

    expect(page.locator("#job-result li")).to_contain_text(["policy", "lock would be lost"])
    expect(page.locator("#summary")).to_have_text(OUTDATED_SUMMARY)
    assert UpdateDrive(deployment.drive_directory).read_manifest() == expected_manifest
    confirm_action(page, "Revert…", "Revert and update the drive")
    expect(page.locator("#job-result")).to_contain_text("Update 4 is on the USB drive")
    expect(page.locator("#summary")).to_contain_text(DELIVERY_ADVICE)
