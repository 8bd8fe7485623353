"""The query language of both searches: words, "phrases", Key:value, AND, OR, NOT and parentheses."""

import re
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from amorphic_dagster.errors import UsageError, shown

T = TypeVar("T")
LONGEST_QUERY = 2000
MOST_NESTING = 50
_TOKEN = re.compile(r'[()]|(?:"(?:[^"\\]|\\.)*"|[^\s()"])+|"', re.S)
_TERM = re.compile(r'(?:(?P<key>[A-Za-z_]+):)?(?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<bare>[^"]*))', re.S)


@dataclass(frozen=True)
class Term:
    key: str | None
    text: str
    is_quoted: bool


def keys_in(query: str) -> set[str]:
    return {key for token in _tokens(query) if (term := _TERM.fullmatch(token)) and (key := term["key"])}


def evaluate(query: str, everything: Collection[T], matching: Callable[[Term], set[T]]) -> set[T]:
    """Terms side by side must all match. NOT binds tightest, and OR loosest."""
    parser = _Parser(query, _tokens(query), set(everything), matching)
    found = parser.any_of(0)
    if parser.tokens:
        raise parser.wrong("a `)` has no `(`")
    return found


def _tokens(query: str) -> deque[str]:
    if len(query) > LONGEST_QUERY:
        raise UsageError(f"a search has at most {LONGEST_QUERY:,} characters")
    return deque(_TOKEN.findall(query))


@dataclass
class _Parser(Generic[T]):
    query: str
    tokens: deque[str]
    everything: set[T]
    matching: Callable[[Term], set[T]]

    def wrong(self, why: str) -> UsageError:
        return UsageError(f'{shown(self.query)} is not a search: {why}; write it like * or (Key:"a value" OR word)')

    def take(self, token: str) -> bool:
        return bool(self.tokens and self.tokens[0] == token and self.tokens.popleft())

    def any_of(self, depth: int) -> set[T]:
        found = self.all_of(depth)
        while self.take("OR"):
            found = found | self.all_of(depth)
        return found

    def all_of(self, depth: int) -> set[T]:
        found = self.one(depth)
        while self.take("AND") or (self.tokens and self.tokens[0] not in ("OR", ")")):
            found = found & self.one(depth)
        return found

    def one(self, depth: int) -> set[T]:
        if depth > MOST_NESTING:
            raise self.wrong(f"it is nested more than {MOST_NESTING} deep")
        if self.take("NOT"):
            return self.everything - self.one(depth + 1)
        if self.take("("):
            found = self.any_of(depth + 1)
            if not self.take(")"):
                raise self.wrong("a `(` is never closed")
            return found
        if not self.tokens or self.tokens[0] in ("AND", "OR", ")"):
            raise self.wrong("a term is missing")
        if not (term := _TERM.fullmatch(self.tokens.popleft())) or self.take('"'):
            raise self.wrong("quotes go in pairs, around a whole value")
        if term["bare"] == "":
            raise self.wrong(f"a value must follow `{term['key']}:` with no space")
        text = term["bare"] or re.sub(r'\\(["\\])', r"\1", term["quoted"])
        return self.matching(Term(term["key"], text, term["bare"] is None))
