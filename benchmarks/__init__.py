"""Benchmarks of accuracy, speed and endurance. Each prints or writes measurements."""
