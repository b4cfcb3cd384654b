"""Times runs on ten times as many models, and as many images: python -m benchmarks.scale

It needs 8 GB of temporary disk space.
"""

import itertools
import tempfile
from pathlib import Path

from pgdl.locations import SAMPLE_DATA
from pgdl_ingestion.tasks import Task, find_tasks

from .timing import PGDL, race

SHARDS = 10


def enlarge(task: Task, examples: int, folder: Path, models: int, copies: int) -> None:
    """Repeat the models, and the `examples` records of the task's first shard."""
    (folder / "dataset_1/train").mkdir(parents=True)
    for number, model in zip(range(models), itertools.cycle(task.models)):
        (folder / f"model_{number}").symlink_to(task.folder / model)
    records = task.shards[0].read_bytes()
    for number in range(min(SHARDS, copies)):
        start = number * len(records) // examples  # rotated, since identical shards are refused
        with (folder / f"dataset_1/train/shard_{number}.tfrecord").open("wb") as shard:
            shard.writelines([records[start:] + records[:start]] * len(range(number, copies, SHARDS)))


def main() -> None:
    (task,) = find_tasks(SAMPLE_DATA / "input_data/cifar10_vgg")
    for models, images in [(50, 800), (500, 800), (2, 60_000), (2, 600_000)]:
        with tempfile.TemporaryDirectory() as data:
            enlarge(task, 800, Path(data, "task"), models, images // 800)
            for arguments in [["validate"], ["run", "--data"], *[["run", "gap_estimate", "--data"]] * (models == 2)]:

                def command(out: Path, arguments: list[str] = arguments, data: str = data) -> list[object]:
                    return [*PGDL, *arguments, data, *(["--out", out] if "run" in arguments else [])]

                race(f"{' '.join(arguments).removesuffix(' --data')}: {models} x {images:,}", command, None, 1)


if __name__ == "__main__":
    main()
