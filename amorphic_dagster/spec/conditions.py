"""Conditions on a row, such as `{{region}} in ['EU', 'UK'] and {{amount}} > 100`. They are parsed, never run."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from amorphic_dagster.errors import shown

Row = Mapping[str, Any]
Test = Callable[[Row], bool]
DEEPEST = 30
_TOKEN = re.compile(
    r"""\s*(\{\{[^{}]+\}\}|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?|[=!<>]=|[<>()\[\],]|[A-Za-z]+)"""
)
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    holds: Test  # for a row whose keys are in lower case; ValueError if values cannot be compared
    columns: frozenset[str]


def parse_condition(text: str) -> Condition:
    parser = _Parser(text.strip())
    test = parser.either(0)
    if parser.tokens:
        raise parser.expected("`and`, `or` or the end")
    return Condition(test, frozenset(parser.columns))


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens: list[str] = []
        self.columns: set[str] = set()
        place = 0
        while place < len(text):
            if not (token := _TOKEN.match(text, place)):
                raise ValueError(f"cannot read {shown(text[place:].strip())}; write it like {{{{region}}}} == 'EU'")
            self.tokens.append(token[1])
            place = token.end()
        self.tokens.reverse()

    def expected(self, what: str) -> ValueError:
        return ValueError(f"expected {what}, and found {shown(self.tokens[-1]) if self.tokens else 'the end'}")

    def take(self, *words: str) -> str | None:
        return self.tokens.pop().lower() if self.tokens and self.tokens[-1].lower() in words else None

    def need(self, *words: str) -> str:
        if word := self.take(*words):
            return word
        raise self.expected(" or ".join(f"`{word}`" for word in words))

    def either(self, depth: int) -> Test:
        tests = [self.both(depth)]
        while self.take("or"):
            tests.append(self.both(depth))
        return lambda row: any(test(row) for test in tests)

    def both(self, depth: int) -> Test:
        tests = [self.single(depth)]
        while self.take("and"):
            tests.append(self.single(depth))
        return lambda row: all(test(row) for test in tests)

    def single(self, depth: int) -> Test:
        if depth > DEEPEST:
            raise ValueError(f"a condition nests at most {DEEPEST} deep")
        if self.take("not"):
            inner = self.single(depth + 1)
            return lambda row: not inner(row)
        if self.take("("):
            inner = self.either(depth + 1)
            self.need(")")
            return inner
        left = self.operand()
        sign = self.need("==", "!=", *_ORDERS, "in", "not", "is")
        negated = sign in ("!=", "not") or (sign == "is" and bool(self.take("not")))
        if sign == "not":
            sign = self.need("in")
        if sign == "in" and (opening := self.take("[", "(")):
            options = self.options("]" if opening == "[" else ")")
            return lambda row: any(_compare("==", left(row), option(row)) for option in options) != negated
        right = self.operand()
        return lambda row: _compare(sign, left(row), right(row)) != negated

    def options(self, closing: str) -> list[Callable[[Row], Any]]:
        options = []
        while not self.take(closing):
            options.append(self.operand())
            if self.need(",", closing) == closing:
                break
        return options

    def operand(self) -> Callable[[Row], Any]:
        token = self.tokens[-1] if self.tokens else " "
        value: Any
        if token.startswith("{{"):
            name = self.tokens.pop()[2:-2].strip().lower()
            self.columns.add(name)
            return lambda row: row.get(name)
        if token[0] in "'\"":
            if re.search(r"\{\{.+\}\}", token):
                raise ValueError(f"write the column in {token} without quotes")
            value = re.sub(r"\\(['\"\\])", r"\1", token[1:-1])
        elif token[-1].isdigit():
            value = Decimal(token)
        elif token.lower() in _WORDS:
            value = _WORDS[token.lower()]
        else:
            raise self.expected("a {{column}}, a text in quotes, a number, true, false or null")
        self.tokens.pop()
        return lambda row: value


def _compare(sign: str, left: Any, right: Any) -> bool:
    if left is None or right is None:
        return sign in ("==", "!=", "is") and left is right
    try:
        if sign == "in":
            return left in right
        left, right = _like(left, right), _like(right, left)
        return _ORDERS[sign](left, right) if sign in _ORDERS else left == right
    except (TypeError, ValueError, InvalidOperation):
        raise ValueError(f"{shown(str(left))} cannot be compared with {shown(str(right))}") from None


def _like(value: Any, other: Any) -> Any:
    """Text takes the type of what it is compared with. Python would call '5' and 5 unequal, and say nothing."""
    if isinstance(value, float):
        return Decimal(repr(value))
    if not isinstance(value, str) or isinstance(other, str):
        return value
    if isinstance(other, bool):
        return bool(("false", "true").index(value.lower()))
    if isinstance(other, datetime):
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=UTC) if other.tzinfo and not moment.tzinfo else moment
    return date.fromisoformat(value) if isinstance(other, date) else Decimal(value)
