"""Scripts for developers. None of this is installed."""
