"""Unpacks the records that the Kinesis Producer Library sends as one: a mark, a protobuf message, and its MD5."""

import hashlib
from collections.abc import Iterator

_MARK = b"\xf3\x89\x9a\xc2"
_DIGEST_BYTES = 16
_RECORDS_FIELD = _DATA_FIELD = 3


def unpacked(data: bytes) -> list[bytes]:
    message, digest = data[len(_MARK) : -_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if not data.startswith(_MARK) or hashlib.md5(message, usedforsecurity=False).digest() != digest:
        return [data]
    try:
        return [part for record in _values(message, _RECORDS_FIELD) for part in _values(record, _DATA_FIELD)]
    except IndexError:
        return [data]


def _values(message: bytes, field: int) -> Iterator[bytes]:
    """The format has only numbers, and strings of bytes that follow their length."""
    at = 0
    while at < len(message):
        tag, at = _number(message, at)
        length, at = _number(message, at)
        if tag & 7 == 2:
            if tag >> 3 == field:
                yield message[at : at + length]
            at += length


def _number(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (message[at + place] & 0x7F) << 7 * place
        if message[at + place] < 0x80:
            return value, at + place + 1
    raise IndexError
