"""The terminal's local configuration, in one TOML file. Fleet settings arrive in updates."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import msgspec

from edge.common.files import is_existing_path, read_bounded_file
from edge.errors import FormatError

DEFAULT_CONFIG_PATH = Path("/etc/padsign/terminal.toml")
KIOSK_PROGRAMS = [Path("/usr/bin", name) for name in ("cage", "chromium", "pkcheck", "Xwayland")]
_MAX_CONFIG_BYTES = 64 * 1024

PortNumber = Annotated[int, msgspec.Meta(ge=0, le=65535)]  # 0 disables the listener


class TerminalConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pad: str = "auto"
    screen_port: PortNumber = 0
    tls_port: PortNumber = 0
    tls_address: str = "0.0.0.0"
    kiosk: bool = False  # read by the systemd generator, not by the daemon

    def __post_init__(self) -> None:
        ip_address(self.tls_address)  # Raises ValueError if it is not an IP address.

    def get_listen_addresses(self) -> dict[str, tuple[str, int]]:
        """Return the (host, port) of each enabled TCP listener, by the listener's name."""
        addresses = {}
        if self.screen_port:
            addresses["screen"] = ("127.0.0.1", self.screen_port)
        if self.tls_port:
            addresses["tls"] = (self.tls_address, self.tls_port)
        return addresses


def read_config(path: Path | None) -> TerminalConfig:
    """If `path` is None, read DEFAULT_CONFIG_PATH, or return the defaults if that is absent."""
    if path is None and not is_existing_path(DEFAULT_CONFIG_PATH):
        return TerminalConfig()
    path = path or DEFAULT_CONFIG_PATH
    try:
        text = read_bounded_file(path, _MAX_CONFIG_BYTES).decode("utf-8-sig")
        return msgspec.toml.decode(text, type=TerminalConfig)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        valid_keys = ", ".join(TerminalConfig.__struct_fields__)
        raise FormatError(
            f"{path}: {error}", f"write it as UTF-8 TOML with the keys {valid_keys}"
        ) from None
