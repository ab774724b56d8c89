"""The administration UI: the local web page of `padsign desk`. See docs/desk.md."""
