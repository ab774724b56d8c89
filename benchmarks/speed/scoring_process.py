"""Verify files, and print this process's memory counters. It must import nothing of `trainer`.

python -m benchmarks.speed.scoring_process MODEL FILE [MODEL FILE]...
"""

import sys
from pathlib import Path

from edge.formats import read_signature
from edge.verification.settings import FleetSettings
from edge.verification.verifier import BatchVerifier


def main() -> None:
    paths = list(map(Path, sys.argv[1:]))
    model_paths = {f"user-{index}": path for index, path in enumerate(paths[::2])}
    verifier = BatchVerifier(lambda user_name: model_paths[user_name].read_bytes(), FleetSettings())
    for user_name, probe_path in zip(model_paths, paths[1::2], strict=True):
        verifier.verify_signature(user_name, read_signature(probe_path))
    print(Path("/proc/self/status").read_text())


if __name__ == "__main__":
    main()
