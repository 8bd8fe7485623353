"""The pairs of languages that each local model was trained on. For any other pair it writes fluent nonsense."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from amorphic_dagster.errors import listed
from amorphic_dagster.spec.languages import NAMES


class Route(NamedTuple):
    model: str
    prompt: str = ""


Routes = dict[tuple[str, str], Route]


def routes_of(model: str) -> Routes:
    """Told by the last part of the model's name, as its files do not say."""
    name = PurePath(model).name
    if re.fullmatch(r"t5-(small|base|large|3b|11b)", name):
        return {("en", code): Route(model, f"translate English to {NAMES[code]}: ") for code in ("de", "fr", "ro")}
    if pair := re.fullmatch(r"opus-mt-(?:tc-big-)?([a-z]{2})-([a-z]{2})", name):
        return {(pair[1], pair[2]): Route(model)}
    return {}


def routes(models: Iterable[str]) -> Routes:
    return {pair: route for model in reversed(list(models)) for pair, route in routes_of(model).items()}


def no_route(known: Routes, source: str, target: str) -> str:
    wanted = f"into {target}" if source == "auto" else f"{source} to {target}"
    pairs = listed((f"{pair[0]} to {pair[1]}" for pair in sorted(known)), 20) or "nothing"
    return (
        f"the local backend of translate does not translate {wanted}; the aws backend does. Its models translate "
        f"{pairs}; add one to `local_models.translation`"
    )
