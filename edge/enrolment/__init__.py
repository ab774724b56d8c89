"""Enrolment on a desktop or a terminal: quality checks, sessions and templates."""
