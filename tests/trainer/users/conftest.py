from tests.helpers.fleet import stub_training

__all__ = ["stub_training"]
