"""Software pads that send the bytes of real ones."""
