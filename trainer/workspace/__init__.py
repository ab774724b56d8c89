"""The desktop's storage layer. All of the trainer's SQL is here, in one module for each subject.

A function that writes either opens its own transaction, or raises RuntimeError unless the caller
has one open (see `Database.execute_write`).
"""
