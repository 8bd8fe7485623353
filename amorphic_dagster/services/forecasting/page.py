"""The report as one HTML file that needs nothing else."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
    """style-src 'unsafe-inline'">"""
    "<style>body{font:15px system-ui,sans-serif;max-width:64rem;margin:2rem auto;padding:0 1rem}img{max-width:100%}"
    "table{border-collapse:collapse}td,th{text-align:left;padding:.25rem .6rem;border-bottom:1px solid #ddd}</style>"
)
_MEANINGS = {
    "wape": "Absolute errors as a share of actual values",
    "seasonal_naive_wape": "The same for repeating the last season",
    "coverage": "Values inside the 10-90% band, before its adjustment",
    "beat_seasonal_naive": "Series that did better than repeating the last season",
}


def page(name: str, figures: Mapping[str, Any], picture: bytes) -> str:
    errors = [{"measure": _MEANINGS[key], "value": f"{share:.1%}"} for key, share in figures["errors"].items()]
    parts = [
        f"{_HEAD}<title>{escape(name)}</title><h1>{escape(name)}</h1><p>{escape(figures['summary'])}.</p>",
        f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in figures['notes'])}</ul>",
        f'<img alt="The largest series" src="data:image/png;base64,{base64.b64encode(picture).decode()}">',
        _table("Backtest errors", errors),
        "<p>The same backtests chose the models, so expect somewhat larger errors.</p>" if errors else "",
        _table("Models", [{"model": model, "series": f"{count:,}"} for model, count in figures["models"].items()]),
        _table("Series", figures["series"]),
    ]
    return "\n".join(filter(None, parts)) + "</html>\n"


def _table(title: str, rows: Sequence[Mapping[str, str]]) -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{name}</th>" for name in rows[0])
    body = "\n".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row.values())}</tr>" for row in rows)
    return f"<h2>{title}</h2><table><tr>{head}</tr>\n{body}</table>"
