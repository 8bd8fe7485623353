"""Languages, by the codes that Amazon Translate uses."""

from typing import Any

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.model import squash

_LISTED = """
    af Afrikaans, sq Albanian, am Amharic, ar Arabic, hy Armenian, az Azerbaijani, bn Bengali, bs Bosnian,
    bg Bulgarian, ca Catalan, zh Chinese, zh-TW Traditional Chinese, hr Croatian, cs Czech, da Danish, fa-AF Dari,
    nl Dutch, en English, et Estonian, fa Persian, tl Tagalog, fi Finnish, fr French, fr-CA Canadian French,
    ka Georgian, de German, el Greek, gu Gujarati, ht Haitian Creole, ha Hausa, he Hebrew, hi Hindi, hu Hungarian,
    is Icelandic, id Indonesian, ga Irish, it Italian, ja Japanese, kn Kannada, kk Kazakh, ko Korean, lv Latvian,
    lt Lithuanian, mk Macedonian, ms Malay, ml Malayalam, mt Maltese, mr Marathi, mn Mongolian, no Norwegian,
    ps Pashto, pl Polish, pt Portuguese, pt-PT European Portuguese, pa Punjabi, ro Romanian, ru Russian, sr Serbian,
    si Sinhala, sk Slovak, sl Slovenian, so Somali, es Spanish, es-MX Mexican Spanish, sw Swahili, sv Swedish,
    ta Tamil, te Telugu, th Thai, tr Turkish, uk Ukrainian, ur Urdu, uz Uzbek, vi Vietnamese, cy Welsh
"""
NAMES = dict(entry.strip().split(" ", 1) for entry in _LISTED.split(","))
_SPELLINGS = {squash(spelling): code for code, name in NAMES.items() for spelling in (code, name)} | {"auto": "auto"}


def language_code(value: Any) -> str:
    """From a code or an English name."""
    spelling = "no" if value is False else str(value)  # YAML reads Norwegian's code as false
    if code := _SPELLINGS.get(squash(spelling)):
        return code
    raise ValueError(f"'{spelling}' is not a language; {suggest(spelling, [*NAMES, *NAMES.values()])}")


def language_name(code: str) -> str:
    return f"{NAMES[code]} ({code})" if code in NAMES else f"the language '{code}'"
