"""Takes personal information out of timed words, including the ways in which it is spoken and not written."""

import re
from collections.abc import Iterable, Iterator, Sequence

from amorphic_dagster.services.transcribe.words import Word, runs

MASK = "[PII]"
Span = tuple[int, int, str, float]  # begin, end, type, score

_DIGIT = (
    r"(?:\d+|\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|double|triple|hundred"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b)"
)
_NUMBER = re.compile(rf"{_DIGIT}(?:(?:[ ,./()-]|\bdash\b){{0,6}}{_DIGIT})*", re.IGNORECASE)
_QUANTITY = re.compile(
    r" ?(?:%|(?:percent|dollars?|euros?|pounds?|mg|mcg|ml|(?:milli|micro|kilo)?(?:gram|liter|meter)s?|units?|miles"
    r"|calories|people|thousand|million|minutes|hours|days|weeks|months|[ap]\.?m)\b)",
    re.IGNORECASE,
)
_SECRET_CUE = re.compile(r"\b(?:pin|code|cvv|number|digits|ending|extension|apartment|suite|box)\b[^.?!]*$", re.I)
_STREET = (
    "street|avenue|road|lane|drive|boulevard|court|place|terrace|way|close|crescent|square|circle|parkway|highway"
)
_CAPITALISED = r"[A-Z][\w'’-]+"
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_NAMES = re.compile(
    rf"\b(?:(?i:name is|name's|surname is|speaking (?:to|with))|Mr|Mrs|Ms|Miss|Dr|Doctor|Nurse)[.,]? "
    rf"({_CAPITALISED}(?: {_CAPITALISED}){{0,3}})"
    r"|\b(?i:my (?:\w+ )?name is) ([a-z][\w'’-]+(?: (?!and\b|but\b|i\b)[a-z][\w'’-]+)?)"
)
_SPOKEN = re.compile(
    "|".join(
        (
            # An email address: "jo dot smith at example dot com"
            r"(?i:\b[\w.-]{1,64}(?:,? (?:dot|underscore|dash) [\w.-]{1,64}){0,4}(?:,? at |@)"
            r"(?:[\w-]{1,64}(?:\.| dot )){1,4}[a-z]{2,12}\b)",
            # Spelling: "S-M-I-T-H"
            r"\b[A-Z](?:[ ,.-]{1,2}[A-Z]\b){2,}",
            # A street, with its number and the places after it
            rf"(?:(?i:(?:{_DIGIT}[ ,-]{{0,2}}){{1,5}})(?:{_CAPITALISED} |\d+\w\w ){{1,3}}(?i:{_STREET})"
            rf"|(?:\b{_CAPITALISED} ){{1,3}}(?:{_STREET.title()})"
            rf"|\b\d+,? (?:[a-z]+ ){{1,2}}(?:street|avenue|road|lane|boulevard))\b"
            rf"(?:(?:,| in|, in)? {_CAPITALISED}){{0,4}}",
            # A whole date, which is most often one of birth
            rf"\b(?:(?:{_MONTH}) (?:the )?\d\d?\w{{0,2}}|\d\d?\w{{0,2}} (?:of )?(?:{_MONTH})),? \d{{4}}",
        )
    )
)
_PLAIN_WORDS = frozenset({"the", "and", "mrs", "miss", "doctor", "nurse"})


def redact(words: Sequence[Word], found: Iterable[Span]) -> list[Word]:
    """`found` is what a finder for written text saw in `joined(words)`. A word goes whole if any of it is personal."""
    spaced = "".join(word.text for word in words)
    text = spaced.strip()
    hidden = bytearray(len(text))
    for begin, end in _spans(text, list(found)):
        hidden[begin:end] = b"\1" * (end - begin)
    masked, at = [], len(spaced.lstrip()) - len(spaced)
    for word in words:
        begin, at = at + len(word.text) - len(word.text.lstrip()), at + len(word.text)
        ending = word.text[len(word.text.rstrip(".,?!;:")) :]
        masked.append(word._replace(text=f" {MASK}{ending}") if any(hidden[max(begin, 0) : at]) else word)

    def one_mask(run: list[Word], word: Word) -> bool:
        return run[-1].text == f" {MASK}" and word.text.startswith(f" {MASK}") and word.speaker == run[-1].speaker

    return [run[-1]._replace(start=run[0].start) for run in runs(masked, one_mask)]


def _spans(text: str, found: list[Span]) -> Iterator[tuple[int, int]]:
    names = [(begin, end) for begin, end, kind, _ in found if kind == "NAME"]
    names += (match.span(match.lastindex or 0) for match in _NAMES.finditer(text))
    yield from names
    yield from ((begin, end) for begin, end, _, _ in found)
    yield from (match.span() for match in _SPOKEN.finditer(text))
    yield from (match.span() for match in _NUMBER.finditer(text) if _identifies(text, match))
    # A name that was recognised once goes everywhere, also where the words around it give no hint.
    parts = {part for begin, end in names for part in re.findall(r"\w{3,}", text[begin:end])}
    known = {form for part in parts if part.lower() not in _PLAIN_WORDS for form in (part, part.title())}
    yield from (match.span() for match in re.finditer(r"\w+", text) if match[0] in known)


def _identifies(text: str, number: re.Match[str]) -> bool:
    """Whisper groups digits as it likes, so no pattern of a phone or card number holds: length decides."""
    digits = len(re.findall(r"\d|[a-z]+", number[0].lower()))
    before = text[max(number.start() - 40, 0) : number.start()]
    if digits < 7 and (before.endswith(("$", "€", "£")) or _QUANTITY.match(text, number.end())):
        return False
    return digits >= 4 or (digits >= 2 and bool(_SECRET_CUE.search(before)))
