"""How many calls go at once: half as many when the server throttles, and one more for each round that it does not."""

import threading


class Pacer:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._changed = threading.Condition()
        self.round = 0  # calls that started in the same round slow the pace down once between them

    def enter(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._taken < int(self._limit))
            self._taken += 1

    def leave(self) -> None:
        with self._changed:
            self._taken -= 1
            self._changed.notify(int(self._limit) - self._taken if self._taken < self._limit else 0)

    def answered(self) -> None:
        with self._changed:
            self._limit = min(self._most, self._limit + 1 / self._limit)

    def throttled(self, started_in: int) -> None:
        with self._changed:
            if started_in == self.round:
                self.round += 1
                self._limit = max(1, self._limit / 2)

    def make_way(self) -> None:
        """Before another try. A caller keeps its place, and so its turn, unless there are now too many."""
        with self._changed:
            if self._taken > int(self._limit):
                self._taken -= 1
                self._changed.wait_for(lambda: self._taken < int(self._limit))
                self._taken += 1
