"""The commands of `padsign`. Each imports its dependencies when it runs, to keep --help fast."""
