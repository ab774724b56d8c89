"""The daemon: one pad, shared by the client API and the customer screen."""
