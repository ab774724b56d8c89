"""The appliance in a virtual machine: `python -m tools.vm --help`."""
