"""The records of a VCF file.

htslib reads the header. Values are taken from the text, as htslib would round them to 32 bits and turn those that it
cannot read into missing ones.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.health_stores import Incoming, Row
from amorphic_dagster.services.health_stores.htslib import quiet_pysam
from amorphic_dagster.services.health_stores.text_lines import numbered_lines

_FIXED = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_FLOAT = re.compile(r"(?i)[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?|nan)")
_PATTERNS = {"Integer": re.compile(r"[+-]?[0-9]+"), "Float": _FLOAT}
_POSITION = re.compile(r"[0-9]{1,18}")
_BASES = re.compile(r"[A-Za-z]+")
_ALLELE = re.compile(r"[A-Za-z.]+|\*|[A-Za-z]*<[^<>]+>[A-Za-z]*|\S*[\[\]]\S+")
_GENOTYPE = re.compile(r"[/|]?(?:[0-9]{1,6}|\.)(?:[/|](?:[0-9]{1,6}|\.))*")
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class _Fault(Exception):
    """In one line. Its message holds no value from that."""


@dataclass(frozen=True)
class _Field:
    is_list: bool
    type: str


def vcf_rows(file: Incoming, by_sample: bool) -> Iterator[Row]:
    """A row for each record or, with `by_sample`, for each sample of each."""
    lines = ((number, line) for number, line in numbered_lines(file.path, file.encoding, "VCF") if line.strip())
    number, line = next(lines, (1, ""))
    if not line.startswith("##fileformat=VCF"):
        raise BadFile("it does not start with ##fileformat=VCF; if it is BCF, convert it with `bcftools view`")
    header = quiet_pysam().VariantHeader()
    try:
        while line.startswith("##"):
            if line.startswith(("##INFO=", "##FORMAT=")):
                _declare(header, line.strip())
            number, line = next(lines, (number + 1, ""))
        names = line.rstrip(" \n").split("\t")
        if names[:9] not in (_FIXED, [*_FIXED, "FORMAT"]):
            raise _Fault("expected the line #CHROM POS ID REF ALT QUAL FILTER INFO, with tabs between")
        if len(set(samples := names[9:]) - {""}) < len(samples):
            raise _Fault("a sample has no name, or that of another")
        info, formats = _fields(header.info), _fields(header.formats)
        for number, line in lines:
            if not line.endswith("\n"):
                raise _Fault("it has no line end, so the file may be cut short; if it is whole, add one")
            if len(cells := line.rstrip(" \n").split("\t")) != len(names):
                raise _Fault(f"it has {len(cells)} fields, and the header has {len(names)}")
            site = _site(cells, info) | {"source_line": number}
            if by_sample and samples:
                alleles, keys = [cells[3], *(cells[4].split(",") if site["alt"] else ())], cells[8].split(":")
                for sample, cell in zip(samples, cells[9:], strict=True):
                    yield site | _call(keys, cell, alleles, formats) | {"sample_id": sample}
            else:
                yield site
    except _Fault as fault:
        raise BadFile(f"line {number}: {fault}") from None


def _declare(header: Any, line: str) -> None:
    try:
        header.add_line(line)
    except ValueError:
        raise _Fault("this header line cannot be read") from None


def _fields(declared: Any) -> dict[str, _Field]:
    return {key: _Field(field.number not in (0, 1), field.type) for key, field in declared.items()}


def _site(cells: list[str], declared: Mapping[str, _Field]) -> Row:
    contig, position, name, ref, alt, qual, passed, written = cells[:8]
    if "" in cells[:8]:
        raise _Fault(f"{_FIXED[cells.index('')]} is empty; a missing value is a dot")
    if not _POSITION.fullmatch(position):
        raise _Fault("POS is not a whole number")
    if not _BASES.fullmatch(ref) or not all(map(_ALLELE.fullmatch, alt.split(","))):
        raise _Fault("REF or ALT is not an allele")
    if qual != "." and not _FLOAT.fullmatch(qual):
        raise _Fault("QUAL is not a number")
    info: dict[str, Any] = {}
    for key, equals, text in (entry.partition("=") for entry in written.split(";") if entry not in ("", ".")):
        value = _value("INFO", key, text, declared) if equals else True
        if info.setdefault(key, value) != value:
            raise _Fault("INFO has one key with two values")
    end = info.get("END")
    if end is not None and not _POSITION.fullmatch(str(end)):
        raise _Fault("INFO/END is not a position")
    return {
        "contig": contig,
        "position": int(position),
        "end_position": int(position) + len(ref) - 1 if end is None else int(end),
        "variant_id": _given(name),
        "ref": ref,
        "alt": _given(alt),
        "qual": None if qual == "." else float(qual),
        "filter": _given(passed),
        "info": _as_json(info),
    }


def _given(text: str) -> str | None:
    return None if text in (".", "") else text


def _value(column: str, key: str, text: str, declared: Mapping[str, _Field]) -> Any:
    """As written. A key that the header does not declare keeps its text whole."""
    if not (field := declared.get(key)) or _given(text) is None:
        return _given(text)
    parts = list(map(_given, text.split(",")))
    if (pattern := _PATTERNS.get(field.type)) and not all(pattern.fullmatch(part) for part in parts if part):
        raise _Fault(f"{column}/{key} is declared as {field.type}, and holds something else")
    return parts if field.is_list else text


def _call(keys: list[str], cell: str, alleles: list[str], declared: Mapping[str, _Field]) -> Row:
    if len(texts := cell.split(":")) > len(keys) or len(set(keys)) < len(keys):
        raise _Fault("a sample has more values than FORMAT has keys, or a key comes twice")
    written = dict(zip(keys, texts, strict=False))  # trailing values may be left out
    genotype = written.pop("GT", None)
    values = {key: _value("FORMAT", key, text, declared) for key, text in written.items() if key != "."}
    row: Row = {"genotype": genotype, "format": _as_json(values)}
    if genotype is None:
        return row
    if not _GENOTYPE.fullmatch(genotype):
        raise _Fault("a sample's GT is not a genotype")
    called = [None if index == "." else int(index) for index in re.findall(r"[^/|]+", genotype)]
    if any(index and index >= len(alleles) for index in called):
        raise _Fault("a sample's GT names an allele that ALT does not have")
    if any(index is not None for index in called):
        row["alleles"] = _as_json([None if index is None else alleles[index] for index in called])
        row["phased"] = "/" not in genotype if len(called) > 1 else None
    return row
