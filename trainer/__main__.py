"""`padsign`, or `python -m trainer`."""

from edge.common.interrupts import handle_keyboard_interrupt


def run() -> None:
    with handle_keyboard_interrupt():
        from trainer.cli.main import main

        main(prog_name="padsign")


if __name__ == "__main__":
    run()
