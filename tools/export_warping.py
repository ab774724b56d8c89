"""Write the one-node graph through which the DTW comparator calls onnxruntime's DTW operator.

python tools/export_warping.py edge/scoring/warping.onnx
"""

import sys

import onnx

GRAPH = """
    <ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    warping (float[n, m] costs) => (int32[2, steps] path) {
        path = com.microsoft.DynamicTimeWarping(costs)
    }
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(GRAPH), sys.argv[1])
