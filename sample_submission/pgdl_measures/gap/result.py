"""An estimate of the gap with its interval, and how it travels with a measure's value."""

from typing import NamedTuple, Optional

COVERAGE = 0.9


class GapEstimate(NamedTuple):
    """In points of accuracy, from 0 to 100. The gap is meant to lie from `low` to `high` nine times in ten."""

    gap: float
    low: float
    high: float
    test_accuracy: float


class Estimated(float):
    """A value with `details`, which the ingestion saves for the report."""

    def by(self, estimate: GapEstimate) -> "Estimated":
        self.details = {"estimate": dict(estimate._asdict())}
        return self


def read_estimate(details: object) -> Optional[GapEstimate]:
    """None for the details of any other measure."""
    try:
        return GapEstimate(*(float(details["estimate"][name]) for name in GapEstimate._fields))  # type: ignore[index]
    except (TypeError, KeyError, ValueError):
        return None
