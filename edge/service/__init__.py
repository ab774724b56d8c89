"""The terminal's request handling: verification, enrolment, lockout and idempotency."""
