"""The terminal as a systemd appliance: the code that the files in systemd/ run, mostly as root."""
