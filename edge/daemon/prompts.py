"""The starts of the output lines for which a script that drives a terminal can wait."""

LISTENING_PREFIX = "listening:"  # `serve` accepts requests
SIGN_PROMPT = "Sign on the pad now"  # the pad accepts ink
