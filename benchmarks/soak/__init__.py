"""A soak test: many verifications through a real daemon, with faults injected between them."""
