"""The statistics beside the score, against their definitions written out as loops."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from pgdl.data.known import Known
from pgdl.stats import neighbours
from pgdl.stats.added import AddedFit, design
from pgdl.stats.summary import Summariser

AXES = {"depth": [2, 4, 8], "rate": [0.1, 0.2, 0.4], "kind": ["a", "b"]}


def runs_of(table):
    axes = [name for name in table if name not in ("gap", "value")]
    models = list(table.index)
    return Known(table["gap"].to_dict(), {name: table[name].astype(str).to_dict() for name in axes}, axes).grid(models)


def sweep(seed, seeds=1, decimals=2):
    """With ties in both the gaps and the values."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(seeds * list(itertools.product(*AXES.values())), columns=list(AXES))
    gap = 0.2 + 0.01 * table.depth - 0.1 * table.rate + random.normal(0, 0.02, len(table))
    return table.assign(gap=gap.round(decimals), value=(gap + random.normal(0, 0.03, len(table))).round(decimals))


def summary(table, test_size=None):
    return Summariser(runs_of(table), test_size)(table["value"].to_numpy())


def agreement(a, b):
    return np.sign(a.gap - b.gap) * np.sign(a.value - b.value)


@pytest.mark.parametrize(("seeds", "holes", "decimals"), [(1, 0, 2), (1, 4, 2), (3, 5, 9)])
def test_taus(seeds, holes, decimals):
    table = sweep(holes, seeds, decimals).sample(frac=1, random_state=0)[holes:]
    found, means = summary(table), table.groupby(list(AXES), as_index=False).mean()
    assert found["kendall_tau"].value == pytest.approx(stats.kendalltau(means.gap, means.value).statistic)
    for name in AXES:
        lines = [list(line.itertuples()) for _, line in means.groupby([other for other in AXES if other != name])]
        taus = [np.mean([agreement(*pair) for pair in itertools.permutations(one, 2)]) for one in lines if one[1:]]
        assert found[f"granulated_tau:{name}"].value == pytest.approx(np.mean(taus))
    assert found["granulated_tau"].value == pytest.approx(np.mean([found[f"granulated_tau:{n}"].value for n in AXES]))


@pytest.mark.parametrize(("seeds", "test_size"), [(1, None), (2, None), (4, None), (4, 10_000)])
def test_sign_errors(seeds, test_size):
    table, pairs = sweep(seeds, seeds), []
    for a, b in itertools.combinations(table.itertuples(index=False), 2):
        if len(changed := [axis for axis in range(3) if a[axis] != b[axis]]) == 1:
            weight = float(a.gap != b.gap)
            if test_size:
                weight = max(0, max(0, 1 - 2 * np.exp(-2 * test_size * (abs(a.gap - b.gap) / 2) ** 2)) ** 2 - 0.5)
            change = changed[0], *sorted([a[changed[0]], b[changed[0]]])
            pairs.append([str(sorted([a[:3], b[:3]])), str(change), weight, weight * (1 - agreement(a, b)) / 2])
    pairs = pd.DataFrame(pairs, columns=["settings", "change", "weight", "error"])
    fine, coarse = (pairs.groupby(by).error.sum() / pairs.groupby(by).weight.sum() for by in ("settings", "change"))
    found = summary(table, test_size)
    assert found["sign_error"].value == pytest.approx(fine.mean())
    assert found["worst_sign_error"].value == pytest.approx((fine if seeds == 4 else coarse).max())


def test_a_sample_of_the_pairs_gives_nearly_the_same(monkeypatch):
    table = sweep(0, 20)
    exact = summary(table)["sign_error"].value
    monkeypatch.setattr(neighbours, "MOST_PAIRS", 12_000)
    assert 0 < abs(summary(table)["sign_error"].value - exact) < 0.02


def test_the_added_fit_is_that_of_refitting_without_each_setting():
    table = sweep(1)
    grid = runs_of(table)._replace(train_accuracies=np.random.default_rng(0).random(len(table)))
    fit = AddedFit(grid)
    target, measure = (stats.zscore(stats.rankdata(table[name])) for name in ("gap", "value"))
    columns = design(grid) / fit.penalty**0.5
    without, with_it = (
        np.mean((cross_val_predict(Ridge(1), x, target, cv=LeaveOneOut()) - target) ** 2)
        for x in (columns, np.c_[columns, measure])
    )
    assert fit(table.value.to_numpy()).value == pytest.approx(without - with_it)


def test_a_proxy_for_the_learning_rate_is_shown_up_in_a_random_search():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"lr": 10 ** random.uniform(-4, -1, 200), "wd": 10 ** random.uniform(-5, -2, 200)})
    luck = random.normal(0, 0.5, 200)
    table["gap"] = np.log10(table.lr) + luck
    proxy, honest = (summary(table.assign(value=value)) for value in (table.lr**2, luck))
    assert proxy["kendall_tau"].low > honest["kendall_tau"].high
    assert proxy["added_r2"].high < 0.02 and honest["added_r2"].low > 0.1
    assert proxy["granulated_tau:lr"].value > 0.6 > proxy["granulated_tau:wd"].value


def test_intervals_cover_the_mean_of_many_sweeps():
    found = [summary(sweep(seed, decimals=9)) for seed in range(40)]
    for name in ("kendall_tau", "granulated_tau", "sign_error", "worst_sign_error", "added_r2"):
        values, lows, highs = np.array([one[name] for one in found]).T
        assert np.mean((lows <= values.mean()) & (values.mean() <= highs)) >= 0.85, name
        assert np.median(highs - lows) < 10 * values.std(), name


def test_a_perfect_and_a_constant_measure():
    table = sweep(0, decimals=9)
    perfect, constant = summary(table.assign(value=table.gap)), summary(table.assign(value=1.0))
    assert perfect["granulated_tau"].value == 1 > perfect["granulated_tau"].low
    assert perfect["worst_sign_error"].value == 0 and constant["sign_error"].value == 0.5
    assert np.isnan(constant["kendall_tau"].value) and constant["added_r2"].value == pytest.approx(0)
