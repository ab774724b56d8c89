"""Measure the user search of the administration UI with 100,000 users.

    python -m benchmarks.desk

It runs `padsign desk` and Chromium, and times each keystroke until the list has been painted.
"""

import json
import random
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from edge.common.crypto import generate_id
from trainer.deployment.runners import TRAINER_PROGRAM, CommandLine, SubprocessRunner
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import initialise_workspace

_USER_COUNT = 100_000
_NAME_PREFIXES = ("c", "Kundé", "Клиент", "Πελάτης", "顧客", "عميل")
_QUERIES = ("клиент-4711", "kunde 99", "c-12345", "顧客-7")
_MEASURE_SEARCH_SCRIPT = """async (query) => {
  const startMs = performance.now();
  const searchInput = document.getElementById("search");
  await new Promise((resolve) => {
    new MutationObserver(resolve).observe(document.getElementById("user-rows"), {childList: true});
    searchInput.value = query;
    searchInput.dispatchEvent(new Event("input"));
  });
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - startMs;
}"""


def _create_workspace(directory: Path) -> None:
    """The users have no reference signatures or models, because the list reads neither."""
    initialise_workspace(directory)
    with Workspace(directory) as workspace, workspace.open_transaction():
        for user_index in random.Random(0).sample(range(_USER_COUNT), _USER_COUNT):
            prefix = _NAME_PREFIXES[user_index % len(_NAME_PREFIXES)]
            workspace.add_user(f"{prefix}-{user_index}", generate_id(), b"", ())


def _measure_search(url: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.get_by_text(f"of {_USER_COUNT:,}").wait_for()
        print(f"first list: {page.evaluate('performance.now()'):.0f} ms")
        prefixes = [query[: index + 1] for query in _QUERIES for index in range(len(query))]
        times_ms = [page.evaluate(_MEASURE_SEARCH_SCRIPT, prefix) for prefix in prefixes]
    median_ms = statistics.median(times_ms)
    print(f"{len(times_ms)} keystrokes: median {median_ms:.0f} ms, worst {max(times_ms):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        _create_workspace(Path(directory))
        arguments = ["desk", "--no-browser", "--json", "--pad", f"topaz:{directory}/none"]
        command = CommandLine(TRAINER_PROGRAM, arguments, {"PADSIGN_WORKSPACE": directory})
        runner = SubprocessRunner(Path.cwd())
        with runner.start_command(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout
                _measure_search(json.loads(process.stdout.readline())["url"])
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
