"""Check that a release's Python works, and that it loads its own libraries."""

from pathlib import Path

from tools.processes import run_program

_SCRIPT = """
import ctypes, pathlib, platform, sqlite3, ssl, sys, zlib

ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
assert zlib.decompress(zlib.compress(b"data")) == b"data"
assert ctypes.CDLL(None).abs(-1) == 1
(sqlite_version,) = sqlite3.connect(":memory:").execute("select sqlite_version()").fetchone()
mappings = pathlib.Path("/proc/self/maps").read_text()
library_directory = pathlib.Path(sys.prefix, "lib").resolve()
for library in ("libcrypto", "libffi", "libsqlite3", "libssl", "libz"):
    assert f"{library_directory}/{library}.so" in mappings, f"{library} is not the release's"
print(
    f"Python {platform.python_version()} on {platform.machine()}, with its own SQLite",
    f"{sqlite_version}, {ssl.OPENSSL_VERSION} and zlib {zlib.ZLIB_RUNTIME_VERSION}",
)
"""


def check_runtime(python_path: Path) -> str:
    """Return the versions of `python_path` and its libraries, or raise ClickException."""
    return run_program(python_path, "-I", "-", stdin_text=_SCRIPT).strip()
