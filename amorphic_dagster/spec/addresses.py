"""Mail addresses, as people and Amorphic write them."""

import re
from email.utils import formataddr, getaddresses, parseaddr
from typing import Annotated

from pydantic import AfterValidator

from amorphic_dagster.errors import shown
from amorphic_dagster.spec.model import Texts

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)


def parse_addresses(text: str) -> list[str]:
    """One address, or several as `a@x, b@x` or, as Amorphic has it, `['a@x', 'b@x']`."""
    listing = text.strip()
    if listing.startswith("[") and listing.endswith("]"):
        listing = ",".join(item.strip().strip("'\"") for item in listing[1:-1].split(","))
    if not (listing := re.sub(r"[,;][ ,;]*", ", ", listing).strip(", ")):
        return []
    found = getaddresses([listing])
    if not listing.isprintable() or "=?" in listing or not all(_ADDRESS.fullmatch(address) for _, address in found):
        raise ValueError(f"{shown(text)} is not a list of mail addresses such as `a@example.com, Bo <b@example.com>`")
    return [formataddr(pair) for pair in found]


def mailbox(address: str) -> str:
    """An address without its name, in the form in which two spellings of it are equal."""
    return parseaddr(address)[1].lower()


def _one(text: str) -> str:
    if len(found := parse_addresses(text)) != 1:
        raise ValueError("expected one mail address")
    return found[0]


Address = Annotated[str, AfterValidator(_one)]
Addresses = Annotated[Texts, AfterValidator(lambda texts: tuple(a for text in texts for a in parse_addresses(text)))]
