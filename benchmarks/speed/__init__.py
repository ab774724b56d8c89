"""Time and size, each compared with a baseline in the same run. See docs/speed.md."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads, so that all code runs on one core
