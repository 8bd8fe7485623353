"""What a node's run has spent on a model, and what it may still spend."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from amorphic_dagster.errors import SetupError, counted
from amorphic_dagster.services.llm import LimitReached, Request, Tokens
from amorphic_dagster.services.llm.prices import cost_of, rough_tokens, token_prices, unknown_price
from amorphic_dagster.spec.llm_settings import Llm, TokenPrices

SHORTEST_USEFUL_REPLY = 64
# Dense text, such as digits, takes up to twice the usual number of tokens.
INPUT_MARGIN = 2
_GO_ON = "run it again to go on, or raise the limit"


@dataclass
class Allowance:
    request: Request  # with fewer `max_tokens` if the budget covers no more
    most_cost: float = 0
    billed: Tokens | None = None  # set by the caller once the call was answered
    lost: bool = False  # set by the caller if it may have been billed without an answer


def input_tokens(request: Request) -> int:
    return rough_tokens("".join((request.instructions, request.text, *(request.repair or ()))), len(request.images))


class Budget:
    """Each call reserves the most that it can cost, so calls side by side cannot overshoot together."""

    def __init__(self, settings: Llm | None, max_cost: float | None, max_calls: int | None) -> None:
        self._settings, self.max_cost, self._max_calls = settings, max_cost, max_calls
        self._changed = threading.Condition()
        self._prices: dict[str, TokenPrices | None] = {}
        self._under_way = 0
        self._reserved = self._maybe_billed = 0.0
        self._input_margin: float | None = None
        self.calls = 0
        self.tokens: Counter[str] = Counter()
        self.cost: float | None = 0.0  # None once a model without a known price was called

    def prices(self, model: str) -> TokenPrices | None:
        if model not in self._prices:
            self._prices[model] = token_prices(self._settings, model)
        if self.max_cost and not self._prices[model]:
            raise SetupError(unknown_price(model))
        return self._prices[model]

    def out_of_money(self) -> LimitReached:
        spent = f"${self.cost or 0:.4f} is spent, and the next call could pass it"
        return LimitReached(f"stopped at `max_cost` (${self.max_cost:g}): {spent}; {_GO_ON}")

    @contextmanager
    def spending(self, request: Request) -> Iterator[Allowance]:
        with self._changed:
            while not (allowance := self._allow(request)):
                self._changed.wait()
            self._under_way += 1
            self._reserved += allowance.most_cost
        try:
            yield allowance
        finally:
            with self._changed:
                self._settle(allowance)
                self._changed.notify_all()

    def _allow(self, request: Request) -> Allowance | None:
        """None if that depends on how the calls under way end."""
        if self._max_calls and self.calls + self._under_way >= self._max_calls:
            if self._under_way:
                return None
            raise LimitReached(f"stopped at `max_calls` ({counted(self._max_calls, 'call')}); {_GO_ON}")
        prices = self.prices(request.model)
        if not (self.max_cost and prices):
            return Allowance(request)
        if self._under_way and self._input_margin is None:
            return None  # the first call goes alone, to show how this model counts tokens
        left = self.max_cost - (self.cost or 0) - self._maybe_billed - self._reserved
        dearest = max(prices.input, prices.cache_write or 0)
        reading = input_tokens(request) * (self._input_margin or INPUT_MARGIN) * dearest / 1e6
        if (most := reading + request.max_tokens * prices.output / 1e6) <= left:
            return Allowance(request, most)
        if self._under_way:
            return None
        affordable = int((left - reading) * 1e6 / prices.output) if prices.output else 0
        if affordable < SHORTEST_USEFUL_REPLY:
            raise self.out_of_money()
        return Allowance(replace(request, max_tokens=affordable), left)

    def _settle(self, allowance: Allowance) -> None:
        self._under_way -= 1
        self._reserved -= allowance.most_cost
        self.calls += bool(allowance.billed or allowance.lost)
        if allowance.lost:
            self._maybe_billed += allowance.most_cost
        if not (tokens := allowance.billed):
            return
        self.tokens.update(vars(tokens))
        prices = self.prices(allowance.request.model)
        self.cost = self.cost + cost_of(tokens, prices) if prices and self.cost is not None else None
        if self.max_cost:
            read = tokens.input + tokens.cache_read + tokens.cache_write
            self._input_margin = max(self._input_margin or INPUT_MARGIN, read / input_tokens(allowance.request))
