"""`padsign-edge`, or `python -m edge`."""

from edge.common.interrupts import handle_keyboard_interrupt


def run() -> None:
    with handle_keyboard_interrupt():
        from edge.cli.main import main

        main(prog_name="padsign-edge")


if __name__ == "__main__":
    run()
