"""A terminal's state directory, and all of its SQL: the model store, history and audit log."""
