"""Pairing with a fleet, installing updates from a USB drive, and writing uploads to it."""
