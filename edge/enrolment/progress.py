"""The signature counts of an enrolment, and their text. Clients import it, so it loads no NumPy."""

MIN_REFERENCE_COUNT = 3
REQUIRED_REFERENCE_COUNT = 5
RETENTION_MINUTES = 10  # of an incomplete enrolment, in the daemon's memory


def describe_progress(signature_count: int) -> str:
    return f"{signature_count} of {REQUIRED_REFERENCE_COUNT} signatures"


def describe_retention(signature_count: int) -> str:
    return f"{describe_progress(signature_count)} kept for {RETENTION_MINUTES} minutes"
