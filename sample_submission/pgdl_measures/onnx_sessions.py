"""Opens ONNX Runtime's sessions, quietly and on the worker's own threads."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or else it reports to its makers over the network

import onnx
import onnxruntime

__all__ = ["onnx", "onnxruntime", "open_session", "thread_count"]

ONLY_ERRORS = 4  # of the runtime's log levels; it raises them as well


def thread_count() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or 0) or os.cpu_count() or 1


def open_session(model: "bytes | str", threads: int, optimised: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = ONLY_ERRORS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the measure needs the cores in between
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
