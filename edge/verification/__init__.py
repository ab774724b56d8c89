"""From comparison scores to a decision: calibration, policy, settings and template adaptation."""
