"""One module per pad family: its decoder, its commands and its emulator."""
