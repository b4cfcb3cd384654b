"""Compares our measures with what their authors' code gave.

python -m benchmarks.agreement DATA ORIGINALS OUT

ORIGINALS holds <measure>/<task>.predict. Our values are saved in OUT.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import pgdl
from pgdl_measures.graphs import vpm

DETERMINISTIC = {"distance_from_init", "vc_dim", "jacobian_norm", "vr", "wcv"}


def main(data: Path, originals: Path, out: Path) -> None:
    print("Measure             Task           Largest diff  Median diff  Spearman  Between seeds  Mean of 3 seeds")
    for task in sorted({path.stem for path in originals.glob("*/*.predict")}):
        files = {path.parent.name: path for path in sorted(originals.glob(f"*/{task}.predict"))}
        for exact in (True, False):
            if names := [name for name in files if (name in DETERMINISTIC) == exact]:
                pgdl.compare(names, data, tasks=task, seeds=1 if exact else 3, out=out)
                for name, rows in pd.read_csv(out / "values.csv").groupby("measure"):
                    table = rows.pivot(index="repeat", columns="model", values="value")
                    theirs = pd.Series(json.loads(files[name].read_text()))[table.columns].to_numpy()
                    print(f"{name:19} {task:14}", _describe(table.to_numpy(), theirs), flush=True)
        if "vpm" in files:
            print(f"{'vpm, own draws':19} {task:14} {'':35} {_with_own_draws(pgdl.load_task(task, data)):14.3f}")


def _with_own_draws(task: pgdl.Task, runs: int = 5) -> float:
    """The correlation between a seeded run and one in which, as in 2020, each model gets its own draws."""
    models = [task.load_model(model) for model in task.models]
    shared = [[vpm(model, task.dataset, seed=run) for model in models] for run in range(runs)]
    seeds = itertools.count(runs)
    own = [[vpm(model, task.dataset, seed=next(seeds)) for model in models] for _ in range(runs)]
    return float(spearmanr(shared, own, axis=1)[0][:runs, runs:].mean())


def _describe(ours: np.ndarray, theirs: np.ndarray) -> str:
    differences = np.abs(ours.mean(0) / theirs - 1)
    if len(ours) == 1:
        return f"{differences.max():12.1e}"
    correlations = spearmanr(np.vstack([ours, theirs, ours.mean(0)]), axis=1)[0]
    between = correlations[np.triu_indices(3, 1)].mean()
    each, averaged = correlations[3, :3].mean(), correlations[3, 4]
    return f"{'':12} {np.median(differences):12.1%} {each:9.3f} {between:14.3f} {averaged:16.3f}"


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
