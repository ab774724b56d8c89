"""Everything that the desktop and a terminal exchange on a USB drive, and its verification."""
