"""Serial and HID I/O: the layer between the operating system and the decoders."""
