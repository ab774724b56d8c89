from tests.helpers.fleet import stub_key_derivation, stub_training

__all__ = ["stub_key_derivation", "stub_training"]
