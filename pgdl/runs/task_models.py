"""A competition task's model, which the built-in measures read without TensorFlow if it is of the usual kind."""

from pathlib import Path
from typing import TYPE_CHECKING

from pgdl_ingestion.contract.stored_models import StoredModel
from pgdl_ingestion.runner.jobs import Loaded, latest_kept

from .frameworks import TENSORFLOW_IF_NEEDED

if TYPE_CHECKING:
    from pgdl.data.shards import Shards


class TaskModel(StoredModel):
    framework = TENSORFLOW_IF_NEEDED

    def shared(self) -> Loaded:
        return _without_keras(self._files[0].parent, self._shards) or super().shared()


@latest_kept
def _without_keras(folder: Path, shards: tuple[Path, ...]) -> Loaded | None:
    from pgdl.backends.config_networks import read_network
    from pgdl_ingestion.task.architecture import read_architecture

    architecture = read_architecture(folder / "config.json")
    examples = _examples(shards, tuple(architecture.input_shape))
    network = examples and read_network(architecture, folder)
    return Loaded(network, examples) if network else None


@latest_kept
def _examples(shards: tuple[Path, ...], shape: tuple[int, ...]) -> Shards | None:
    from pgdl.data.shards import open_shards

    return open_shards(shards, shape)
