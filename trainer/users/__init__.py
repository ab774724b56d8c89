"""Enrolment and removal of users."""
