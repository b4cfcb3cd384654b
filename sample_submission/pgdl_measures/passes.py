"""Long series of inputs, whose next batches can be made while a network runs."""

import collections
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Iterable, Iterator, Sequence

from .arrays import Array

Draft = Callable[[], Array]  # makes a batch, in any thread


class Pass:
    """Keeps what the latest network made of it."""

    count: int

    def __init__(self) -> None:
        self._network: object = None
        self._results: "dict[str, Sequence[Array]]" = {}

    def in_turn(self, passes: "Sequence[Pass]", network: object) -> Iterator[Draft]:
        """The first batch of each of these passes over the same examples, then the second of each, and so on."""
        raise NotImplementedError

    def results(self, identity: object) -> "dict[str, Sequence[Array]]":
        """Empty, unless the latest network had this identity too."""
        if identity != self._network:
            self._network, self._results = identity, {}
        return self._results


def made_ahead(make: Callable[[Draft], Array], drafts: Iterable[Draft], threads: int) -> Iterator[Array]:
    """`map`, with a result under way in each thread. Executor.map would take all the drafts at once."""
    waiting: "collections.deque[Future[Array]]" = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for draft in drafts:
            waiting.append(pool.submit(make, draft))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
