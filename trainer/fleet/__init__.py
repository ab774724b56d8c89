"""Fleet management: the desktop's side of the USB drive protocol, backups and recovery."""
