"""The parts of a user's model, and the comparison scores that they give to a probe."""
