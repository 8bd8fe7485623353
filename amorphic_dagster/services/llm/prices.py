"""What tokens cost, and roughly how many a text is."""

import re

from amorphic_dagster.services.llm import Tokens
from amorphic_dagster.spec.llm_settings import Llm, TokenPrices

AS_OF = "2026, from secondary sources"
BYTES_PER_TOKEN = 4
TOKENS_PER_IMAGE = 1600
# Input and output on Bedrock's global profiles. Others cost a tenth more.
_CLAUDE = {"haiku-4-5": (1, 5), "sonnet-4-5": (3, 15), "sonnet-4-6": (3, 15), "opus-4-7": (5, 25)}
_CLAUDE_ID = re.compile(r"(?:.*/)?(?:(global|us|eu|au|jp|apac)\.)?anthropic\.claude-([a-z]+-\d-\d)(?:-.*)?")


def token_prices(settings: Llm | None, model: str) -> TokenPrices | None:
    """None if not known. A loopback server may be a gateway to a paid one, so it is not taken to be free."""
    if settings and model in settings.prices:
        return settings.prices[model]
    found = _CLAUDE_ID.fullmatch(model)
    if not (settings and settings.backend == "bedrock" and found and found[2] in _CLAUDE):
        return None
    read, written = (price * (1 if found[1] == "global" else 1.1) for price in _CLAUDE[found[2]])
    return TokenPrices(input=read, output=written, cache_read=read * 0.1, cache_write=read * 1.25)


def cost_of(tokens: Tokens, prices: TokenPrices) -> float:
    cached = ((tokens.cache_read, prices.cache_read), (tokens.cache_write, prices.cache_write))
    total = sum(count * (prices.input if price is None else price) for count, price in cached)
    return (total + tokens.input * prices.input + tokens.output * prices.output) / 1e6


def rough_tokens(text: str, images: int = 0) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN) + images * TOKENS_PER_IMAGE


def unknown_price(model: str) -> str:
    return (
        f"`max_cost` needs the price of '{model}', which is not known; add under `llm` in amorphic.yaml "
        f'`prices: {{"{model}": {{input: 3, output: 15}}}}` with its dollars for a million tokens, or use `max_calls`'
    )
