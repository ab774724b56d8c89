"""Format errors and warnings for the page, whose remedies differ from the command line's."""

from edge.errors import PadsignError, describe_error
from trainer.fleet.errors import FleetWarning

# By `code`. Any other error or warning keeps its own remedy, which may be a command.
ERROR_REMEDIES = {
    "corrupt_references": "choose Enrol again",
    "enrolment_would_overwrite": (
        "decline this enrolment, and enrol them again here if it is the same person"
    ),
    "erasure_blocked": "update a USB drive when it has ended",
    "erasure_rewrite_failed": "free twice its size on the disk, and update a USB drive",
    "foreign_drive": "check that it is the right drive",
    "foreign_update": "use another drive, or format this one if that fleet has finished with it",
    "terminal_name_in_use": (
        "pair this one under a new name, or tick the box that revokes the old one"
    ),
    "training_conflict": "update a USB drive, which trains them again",
    "user_already_enrolled": "find them in the list, and choose Enrol again",
    "user_not_enrolled": "they may have been removed meanwhile",
    "user_not_trained": "update a USB drive, which trains them",
}
WARNING_REMEDIES = {
    "disputed_erasures": "see Terminals",
    "enrolment_conflicts": "choose under Terminals",
    "erasures_repeated": "update a USB drive to finish that",
    "groups_without_terminal": "check its spelling",
    "no_drive_since_backup": "choose the latest one and update it to list them",
    "no_drive_with_update": "choose and update the drive with that update, if you have it",
    "pairing_requests": "see Terminals",
    "users_untrained": "update the USB drive again",
}


def format_ui_error(error: Exception) -> str:
    if isinstance(error, PadsignError) and error.code in ERROR_REMEDIES:
        return error.format_message(ERROR_REMEDIES[error.code])
    return describe_error(error)


def format_ui_warning(warning: FleetWarning) -> str:
    return warning.format_message(WARNING_REMEDIES.get(warning.code, warning.remedy))
