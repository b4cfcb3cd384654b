"""ONNX models, which offer only their outputs."""

from pathlib import Path

import numpy as np

from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.facts import CONTENT
from pgdl_ingestion.runner.read_watch import WATCH
from pgdl_measures import Unsuitable
from pgdl_measures.arrays import in_batches
from pgdl_measures.heads import chosen_output
from pgdl_measures.network import Network
from pgdl_measures.onnx_sessions import onnx, onnxruntime, open_session, thread_count

from .backend import Backend
from .functions import FunctionNetwork
from .reading import Reading


class OnnxBackend(Backend):
    def __init__(self, model: onnxruntime.InferenceSession, reading: Reading) -> None:
        super().__init__(model, reading)
        inputs, outputs = model.get_inputs(), [output.name for output in model.get_outputs()]
        if len(inputs) != 1:
            raise Unsuitable(f"the model must have one input, but has {len(inputs)}")
        self._session, self._input = model, inputs[0].name
        self._output = outputs[chosen_output(outputs, reading.output)]
        element = onnx.TensorProto.DataType.Value(inputs[0].type.removeprefix("tensor(").removesuffix(")").upper())
        self._type = onnx.helper.tensor_dtype_to_np_dtype(element)
        sides = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
        self._fixed_batch = sides[0] if sides else None
        self.input_shape = tuple(sides[1:]) or None

    def read(self, probe: np.ndarray, of_images: bool) -> Network:
        return FunctionNetwork(lambda x: in_batches(self._scores, self._fixed_batch or len(x), x), probe)

    def _scores(self, x: np.ndarray) -> np.ndarray:
        count = len(x)
        if self._fixed_batch:
            x = np.resize(x, (self._fixed_batch, *x.shape[1:]))
        if self._type.kind in "iu":
            x = x.round().clip(np.iinfo(self._type).min, np.iinfo(self._type).max)
        (scores,) = self._session.run([self._output], {self._input: np.ascontiguousarray(x, self._type)})
        return np.asarray(scores[:count], np.float32)


def load_onnx_file(path: Path) -> onnxruntime.InferenceSession:
    try:
        for weights in onnx.load(path, load_external_data=False).graph.initializer:
            if onnx.external_data_helper.uses_external_data(weights):
                WATCH.look(CONTENT, path.parent / onnx.external_data_helper.ExternalDataInfo(weights).location)
        return open_session(str(path), thread_count())
    except Exception as error:  # the runtime's errors share no class
        raise InputError(f"{path} cannot be loaded as an ONNX model: {error}") from None
