"""All that a terminal runs: signatures, features, scoring, updates and the daemon."""
