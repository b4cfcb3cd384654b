"""Makes the table and the plot of docs/gap-estimate.md.

    python -m benchmarks.gap.judging OUT DATA...

Each DATA is a folder of tasks, or one that training.py wrote. The estimates are kept in OUT as a CSV file for each, and
all the CSV files there are summed up, so others may be added: with task, model, seed, value, low, high and gap.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import pgdl

SEEDS = range(3)


def estimate(data: Path, seed: int) -> pd.DataFrame:
    if (data / "runs.csv").exists():
        load = f"{Path(__file__).with_name('training.py')}:load"
        rows = pgdl.run("gap_estimate", data / "runs.csv", images=data / "images.npz", load=load, seed=seed)
        return rows.assign(task=data.name, seed=seed)
    rows = pgdl.run("gap_estimate", data, seed=seed)
    return rows.assign(seed=seed).join(pgdl.score(rows, data)["score"], on="task")


def summary(rows: pd.DataFrame) -> pd.Series:
    truth = 100 * rows["gap"]
    taus = [one["value"].corr(one["gap"], "kendall") for _, one in rows.groupby("seed")]
    return pd.Series(
        {
            "models": rows["model"].nunique(),
            "seeds": rows["seed"].nunique(),
            "least gap": truth.min(),
            "most gap": truth.max(),
            "error": (rows["value"] - truth).abs().mean(),
            "covered": 100 * truth.between(rows["low"], rows["high"]).mean(),
            "width": (rows["high"] - rows["low"]).median(),
            "tau": pd.Series(taus).mean(),
            "score": rows["score"].mean() if "score" in rows else None,
        }
    )


def plot(rows: pd.DataFrame, path: Path) -> None:
    figure = Figure((10, 5), layout="constrained")
    first = rows[rows["seed"] == 0]
    is_accurate = first.groupby("task")["gap"].transform("max") < 0.15
    for axes, part in zip(figure.subplots(1, 2), (first[is_accurate], first[~is_accurate]), strict=True):
        for task, one in part.groupby("task"):
            reach = [one["value"] - one["low"], one["high"] - one["value"]]
            axes.errorbar(100 * one["gap"], one["value"], reach, fmt="o", markersize=4, elinewidth=0.5, label=task)
        axes.axline((part["value"].mean(),) * 2, slope=1, color="grey", linestyle=":")
        axes.set(xlabel="True gap (points)", ylabel="Estimate, with its 90% interval")
        axes.legend(fontsize=8, loc="upper left")
    figure.savefig(path, dpi=100)


def main(out: Path, folders: list[Path]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for data in folders:
        for seed in SEEDS:
            if not (path := out / f"{data.name}-{seed}.csv").exists():
                estimate(data, seed).to_csv(path, index=False)
    rows = pd.concat(map(pd.read_csv, sorted(out.glob("*.csv"))), ignore_index=True)
    print(rows.groupby("task").apply(summary).round(2).to_string())
    plot(rows, out / "gap-estimate.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
