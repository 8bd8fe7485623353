"""What a FASTQ file or pair, a BAM or a CRAM file holds. Each is read to its end."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.health_stores import Incoming, Row
from amorphic_dagster.services.health_stores.htslib import open_alignments
from amorphic_dagster.services.health_stores.text_lines import (
    CUT_SHORT,
    ends_with,
    head,
    is_gzip,
    numbered_lines,
    require_last_block,
)
from amorphic_dagster.spec.health import HealthStore

_MATE = re.compile(r"(?i)(.+)([._]R|_)([12])((?:_001|\.filt)?\.f(?:ast)?q(?:\.gz)?)")
_ENDING = re.compile(r"(?i)\.(?:f(?:ast)?q(?:\.gz)?|u?bam|cram)$")
_BASES = re.compile(r"[A-Za-z.]*")
_CRAM_ENDS = (bytes.fromhex("0001000606010001000100"), bytes.fromhex("0001000606010001000100ee63014b"))
_NOT_PRIMARY = 0x900
_UNPAIRED = "if they are not a pair, set `paired: false`"


def mate_of(name: str) -> tuple[int, str] | None:
    """For a name such as a_R1.fastq: which of the pair it is, and the other's name."""
    if not (found := _MATE.fullmatch(name)):
        return None
    return int(found[3]), f"{found[1]}{found[2]}{3 - int(found[3])}{found[4]}"


def read_set_row(store: HealthStore, files: Sequence[Incoming]) -> Row:
    first = files[0]
    kind = _kind(first.path)
    row = _alignments(first.path, kind) if kind != "FASTQ" and len(files) == 1 else _reads(files)
    base = first.name.rpartition("/")[2]
    name = pair[1] if len(files) == 2 and (pair := _MATE.fullmatch(base)) else _ENDING.sub("", base)
    named = row.pop("samples", [])
    sample = first.partition.get("sample_id") or store.sample_id
    if not sample and len(named) > 1:
        raise BadFile(
            f"its read groups name {len(named)} samples, and a read set has one; split it, or set `sample_id`"
        )
    sample = sample or next(iter(named), name)
    subject = first.partition.get("subject_id") or store.subject_id or sample
    return row | {"name": name, "sample_id": sample, "subject_id": subject}


def _kind(path: Path) -> str:
    """Told here, as htslib would also open formats that only point to a URL."""
    start = head(path, 4)
    if is_gzip(path):
        try:
            with gzip.open(path) as stream:
                return "BAM" if stream.read(4) == b"BAM\1" else "FASTQ"
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise BadFile(CUT_SHORT) from None
    return "CRAM" if start == b"CRAM" else "FASTQ"


def _reads(files: Sequence[Incoming]) -> Row:
    reads = bases = 0
    for place, mates in enumerate(zip_longest(*map(_fastq, files)), 1):
        if None in mates:
            raise BadFile(f"one file of the pair ends after {place - 1:,} reads, and the other goes on; {_UNPAIRED}")
        if mates[0][0] != mates[-1][0]:
            raise BadFile(f"read {place:,} has another name in each file of the pair; {_UNPAIRED}")
        reads += len(mates)
        bases += sum(length for _, length in mates)
    if not reads:
        raise BadFile("it holds no reads")
    return {"file_type": "FASTQ", "paired": len(files) == 2, "read_count": reads, "base_count": bases}


def _fastq(file: Incoming) -> Iterator[tuple[str, int]]:
    """Each read's name and length. htslib's reader would take FASTA too, and stop quietly at a broken read."""
    lines = numbered_lines(file.path, file.encoding, "FASTQ")
    for number, title in lines:
        if not title.strip():
            continue
        bases, plus, scores = (next(lines, (0, ""))[1].strip() for _ in range(3))
        if not (title.startswith("@") and plus.startswith("+") and _BASES.fullmatch(bases)):
            raise BadFile(f"line {number} of {file.name} does not start a whole FASTQ read, and it is not BAM or CRAM")
        if len(bases) != len(scores):
            raise BadFile(f"the read at line {number} of {file.name} has {len(bases)} bases and {len(scores)} scores")
        # Mates are told apart by /1 and /2, or as the SRA toolkit does, by SRR1.7.1 and SRR1.7.2.
        yield re.sub(r"/[12]$|^(@[SED]RR\d+\.\d+)\.[12]$", r"\1", title.split()[0]), len(bases)


def _alignments(path: Path, kind: str) -> Row:
    require_last_block(path)
    if kind == "CRAM" and not any(ends_with(path, end) for end in _CRAM_ENDS):
        raise BadFile(CUT_SHORT)
    reads = bases = aligned = 0
    paired = False
    try:
        with path.open("rb") as stream, open_alignments(stream, is_cram=kind == "CRAM") as opened:
            groups, references = opened.header.to_dict().get("RG", []), opened.header.nreferences
            for read in opened.fetch(until_eof=True):
                if not read.flag & _NOT_PRIMARY:
                    reads, bases, aligned = reads + 1, bases + read.query_length, aligned + (not read.is_unmapped)
                    paired = paired or read.is_paired
    except (OSError, ValueError, KeyError, AssertionError):
        raise BadFile(CUT_SHORT) from None
    return {
        "file_type": "UBAM" if kind == "BAM" and not references else kind,
        "paired": paired,
        "read_count": reads,
        "base_count": None if kind == "CRAM" else bases,
        "aligned_count": aligned,
        "read_groups": json.dumps(groups, ensure_ascii=False),
        "reference_sequences": references,
        "samples": sorted({group["SM"] for group in groups if "SM" in group}),
    }
