"""A systemd generator: turns terminal.toml into drop-ins for the sockets and the kiosk."""

import sys
from pathlib import Path

from edge.appliance.system import KIOSK_UNIT, SERVICE_UNIT, SOCKET_UNITS
from edge.daemon.config import TerminalConfig, read_config
from edge.errors import PadsignError


def render_drop_ins(config: TerminalConfig) -> dict[str, str]:
    """Return the text of each drop-in, by unit name."""
    drop_ins = {}
    service_lines = ["[Unit]"]
    if config.kiosk:
        service_lines.append(f"Wants={KIOSK_UNIT}")
    service_lines.append("[Service]")
    for name, (address, port) in config.get_listen_addresses().items():
        host = f"[{address}]" if ":" in address else address
        drop_ins[SOCKET_UNITS[name]] = f"[Socket]\nListenStream={host}:{port}\n"
        service_lines.append(f"Sockets={SOCKET_UNITS[name]}")
    drop_ins[SERVICE_UNIT] = "\n".join(service_lines) + "\n"
    return drop_ins


def write_drop_ins(config: TerminalConfig, output_directory: Path) -> None:
    for unit, text in render_drop_ins(config).items():
        (output_directory / f"{unit}.d").mkdir(exist_ok=True)
        (output_directory / f"{unit}.d/terminal.toml.conf").write_text(text)


if __name__ == "__main__":
    try:
        write_drop_ins(read_config(None), Path(sys.argv[1]))
    except PadsignError as error:  # The daemon exits with the same message, and no port opens.
        sys.exit(f"padsign: {error}")
