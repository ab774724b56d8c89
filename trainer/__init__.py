"""The desktop: enrolment, fitting, evaluation and the fleet."""
