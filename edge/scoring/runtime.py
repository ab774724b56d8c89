"""onnxruntime, on one thread and without log output. No other module imports it."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import AcquisitionError
from edge.features.signal import Float32Array
from edge.signature import Float64Array

# From 1.29 on, importing onnxruntime starts its telemetry and writes a device id under ~/.cache.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

OnnxFunction = Callable[[Float32Array], NDArray[Any]]


def load_onnx_graph(onnx: bytes) -> OnnxFunction:
    """Return the graph `onnx`, which has one input and one output, as a function."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # The arena never shrinks, and a memory pattern would be kept for each input length.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    options.log_severity_level = 4  # fatal errors only
    session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
    input_name = session.get_inputs()[0].name
    output_names = [session.get_outputs()[0].name]
    return lambda values: session.run(output_names, {input_name: values})[0]


@cache
def load_packaged_graph(file_name: str) -> OnnxFunction:
    return load_onnx_graph(Path(__file__).with_name(file_name).read_bytes())


def require_finite_values[Real: (Float64Array, Float32Array)](values: Real) -> Real:
    """Return `values` if all are finite. A tree or DTW would silently accept NaN."""
    if not np.isfinite(values).all():
        raise AcquisitionError("the signature's features are not numbers", "sign again")
    return values
