"""The files that PyTorch reads, in Python or not, count among what a value depends on."""

import pytest
import safetensors.torch
import torch

from pgdl_ingestion.contract.native_readers import NATIVE_READERS
from pgdl_ingestion.runner.facts import CONTENT, Fact
from pgdl_ingestion.runner.read_watch import WATCH

MODULE = torch.nn.Linear(2, 2)
FORMATS = {
    "pickled.pt": (MODULE.state_dict, torch.save, lambda path: torch.load(path, mmap=True)),
    "weights.safetensors": (MODULE.state_dict, safetensors.torch.save_file, safetensors.torch.load_file),
    "program.pt2": (
        lambda: torch.export.export(MODULE, (torch.ones(1, 2),)),
        torch.export.save,
        lambda path: torch.export.load(path),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_loaded_file_is_followed(tmp_path, name):
    content, save, load = FORMATS[name]
    save(content(), path := str(tmp_path / name))
    WATCH.restart()
    with WATCH.running(NATIVE_READERS):
        load(path)
    assert Fact(CONTENT, path) in WATCH.seen().facts
