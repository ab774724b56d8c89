"""The commands of `padsign-edge`, and what the command line of the desktop shares with it."""
