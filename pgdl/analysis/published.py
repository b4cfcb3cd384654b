"""The 2020 leaderboard, to set beside a reproduction of it.

Sources: Jiang et al., PMLR 133, and the README of parthnatekar/pgdl. They conflict on the winner's tasks 1 and 2,
which are left out.
"""

import math
import re

from pgdl.report.leaderboard import Leaderboard, shown
from pgdl_measures.catalogue import PENALTIES

_ = math.nan
TASKS = (1, 2, 4, 5, 6, 7, 8, 9)
PHASES = {"Development": (4, 5), "Final": (6, 7, 8, 9)}
# The tasks' scores, then the phases'.
PUBLISHED = {
    "dbi_mixup":       (    _,     _, 31.79, 15.92, 43.99, 12.59,  9.24, 25.86, 23.86, 22.92),
    "mixup_margin":    ( 1.11, 47.33, 43.22, 34.57, 11.46, 21.98,  1.48, 20.78, 38.90, 13.93),
    "augment_margin":  (15.66, 48.34, 47.22, 22.82,  8.67, 11.97,  1.28, 15.25, 35.02,  9.29),
    "augmentations_1": (    _,     _, 43.99, 23.35,  8.38,  6.93, 11.37,  9.98, 33.67,  9.16),
    "augmentations_2": (    _,     _, 57.07, 24.72,  7.97,  6.47, 11.27, 11.30, 40.90,  9.25),
    "augmentations_3": (    _,     _, 59.37, 24.19,  7.63, 10.16, 13.79,  9.07, 41.80, 10.16),
    "vpm":             ( 6.07,  6.44,  6.32, 10.39, 13.90,  7.56, 16.23,  2.28,  8.36,  9.99),
    "vpm:graphs=80":   ( 5.61, 16.82, 15.42, 10.66, 20.99,  8.39, 14.77,  4.93, 13.04, 12.27),
    "vr":              ( 9.31, 19.58,  0.44,  1.00,     _,     _,     _,     _,  0.72,     _),
    "wcv":             (27.74, 37.44,  0.21,  0.55,     _,     _,     _,     _,  0.38,     _),
}  # fmt: skip
MISPRINT = (
    "Aithal et al. print 10.6 as the final score of submission 3. The organisers give 10.16, which is the mean of its"
    " four final tasks."
)


def paper_table() -> list[list[str]]:
    """The runner-up's three submissions: each augmentation's penalty, and the published scores."""
    names = [f"augmentations_{number}" for number in (1, 2, 3)]
    rows = [["The paper's table", *names]]
    rows += [[step, *(str(penalty or "-") for penalty in penalties)] for step, penalties in PENALTIES.items()]
    for position, phase in enumerate(PHASES, len(TASKS)):
        rows.append([f"{phase} score", *(shown(PUBLISHED[name][position]) for name in names)])
    return rows


def beside_published(board: Leaderboard) -> list[list[str]] | None:
    """Rows of "ours (published)", or None if no task has a real task's name."""
    found = (re.fullmatch(r"task([0-9])(_v[0-9]+)?", name) for name in board.tasks)
    real = dict(sorted((int(match[1]), match[0]) for match in found if match and int(match[1]) in TASKS))
    if not real:
        return None
    columns = {name: [name] for name in real.values()}
    columns |= {phase: [real[n] for n in numbers] for phase, numbers in PHASES.items() if set(numbers) <= set(real)}
    rows = [["Ours (published)", *columns]]
    for entry in board.entries:
        theirs = dict(zip([*map(real.get, TASKS), *PHASES], PUBLISHED[entry.name], strict=True))
        ours = {title: 100 * sum(map(entry.on, tasks)) / len(tasks) for title, tasks in columns.items()}
        rows.append([entry.name, *(f"{shown(ours[c]) or '-'} ({shown(theirs[c]) or '-'})" for c in columns)])
    return rows
