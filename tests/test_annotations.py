"""Annotations are evaluated lazily, so a field that shadows a module fails only when it is used."""

import msgspec

from tests.helpers.modules import list_product_classes


def test_every_struct_field_has_a_resolved_type():
    struct_types = [cls for cls in list_product_classes() if issubclass(cls, msgspec.Struct)]

    field_types = [
        field.type for struct_type in struct_types for field in msgspec.structs.fields(struct_type)
    ]

    assert len(field_types) > 100
    assert not [field_type for field_type in field_types if "ForwardRef" in repr(field_type)]
