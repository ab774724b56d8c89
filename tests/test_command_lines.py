"""The shell integration of both programs: completion, --version, Ctrl-C and start-up imports."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

MODULE_BY_PROGRAM = {"padsign": "trainer", "padsign-edge": "edge"}
COMPLETION_BY_PREFIX = {
    "padsign ins": "padsign inspect",
    "padsign inspect sl": "padsign inspect slip.csv",
    "padsign keys ro": "padsign keys rotate",
    "padsign settings --policy st": "padsign settings --policy strict",
    "padsign-edge up": "padsign-edge update",
    "padsign-edge update dr": "padsign-edge update drive/",
    "padsign-edge status --sta": "padsign-edge status --state",
}


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs bash 4.4")
def test_tab_completes_commands_options_choices_and_paths_in_bash(tmp_path):
    (tmp_path / "slip.csv").touch()
    (tmp_path / "drive").mkdir()
    input_lines = [
        'eval "$(_PADSIGN_COMPLETE=bash_source padsign)"',
        'eval "$(_PADSIGN_EDGE_COMPLETE=bash_source padsign-edge)"',
        *(f"{prefix}\t\x01echo >>lines " for prefix in COMPLETION_BY_PREFIX),  # \x01 is Ctrl-A
        "exit\n",
    ]
    search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": search_path, "HISTFILE": "", "INPUTRC": os.devnull}

    subprocess.run(
        ["bash", "--norc", "-i"],
        input="\n".join(input_lines).encode(),
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        start_new_session=True,
        timeout=60,
    )

    assert (tmp_path / "lines").read_text().splitlines() == list(COMPLETION_BY_PREFIX.values())


@pytest.mark.parametrize("program", MODULE_BY_PROGRAM)
def test_version_option_prints_distribution_version(program):
    output = run_python("-m", MODULE_BY_PROGRAM[program], "--version").stdout
    assert output == f"{program}, version {version('padsign')}\n"


INTERRUPTED_IMPORT_SCRIPT = """
import runpy, signal, sys

class InterruptingFinder:
    def find_spec(self, name, *_):
        if name == {interrupted_module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                {handler_code}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, InterruptingFinder())
runpy.run_module({module!r}, run_name="__main__")
"""


@pytest.mark.parametrize(
    "handler_code", ["raise", "raise ImportError('as a compiled module does')"]
)
@pytest.mark.parametrize("interrupted_module", ["click", "numpy"])
@pytest.mark.parametrize("module", MODULE_BY_PROGRAM.values())
def test_ctrl_c_during_import_exits_silently(module, interrupted_module, handler_code):
    code = INTERRUPTED_IMPORT_SCRIPT.format(
        module=module, interrupted_module=interrupted_module, handler_code=handler_code
    )
    result = run_python("-c", code, "verify", "ada", "slip.csv")
    assert (result.returncode, result.stderr) == (130, "")


@pytest.mark.parametrize(
    "module", ["edge.cli.main", "trainer.cli.main", "edge.daemon.client", "edge.storage.state"]
)
def test_start_up_module_imports_neither_numpy_nor_aiohttp(module):
    code = f"import sys, {module}; print(sorted({{'numpy', 'aiohttp'}} & sys.modules.keys()))"

    assert run_python("-c", code).stdout == "[]\n"
