"""Serialisation of dataclasses that contain arrays, as compressed safetensors. No pickle."""

import zlib
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

MAX_DECOMPRESSED_BYTES = 32 * 1024**2
_JSON_TENSOR_NAME = (
    "tree"  # the tensor that holds the value as JSON, with a tensor name for each array
)


def serialise_value(value: object) -> bytes:
    tensors: dict[str, np.ndarray] = {}

    def register_tensor(array: np.ndarray) -> str:
        name = str(len(tensors))
        tensors[name] = np.ascontiguousarray(array)
        return name

    tree = msgspec.json.encode(value, enc_hook=register_tensor)
    tensors[_JSON_TENSOR_NAME] = np.frombuffer(tree, np.uint8)
    return zlib.compress(safetensors.numpy.save(tensors))


def deserialise_value[T](data: bytes, value_type: type[T]) -> T:
    """Raise ValueError unless `data` matches its zlib checksum and `value_type`."""

    def get_tensor(_: Any, name: str) -> np.ndarray:
        return tensors[name]

    try:
        tensors = safetensors.numpy.load(_decompress_data(data))
        return msgspec.json.decode(
            tensors[_JSON_TENSOR_NAME].tobytes(), type=value_type, dec_hook=get_tensor
        )
    except (
        zlib.error,
        safetensors.SafetensorError,
        msgspec.DecodeError,
        KeyError,
        TypeError,
    ) as error:
        raise ValueError(str(error)) from None


def has_valid_checksum(data: bytes) -> bool:
    """Return whether the output of `serialise_value` still matches its checksum."""
    try:
        _decompress_data(data)
    except zlib.error, ValueError:
        return False
    return True


def _decompress_data(data: bytes) -> bytes:
    decompressor = zlib.decompressobj()
    decompressed = decompressor.decompress(data, MAX_DECOMPRESSED_BYTES)
    if not decompressor.eof:
        raise ValueError("it is truncated, or decompresses to more than the limit")
    return decompressed
