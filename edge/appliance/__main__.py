import sys

from edge.common.interrupts import handle_keyboard_interrupt

with handle_keyboard_interrupt():
    from edge.appliance.launcher import main

    main(sys.argv[1:])
