"""A message's attachments, under names that are safe to store."""

import email
import email.policy
import hashlib
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import EmailMessage, Message
from email.parser import BytesHeaderParser
from pathlib import PurePosixPath

LONGEST_NAME = 200
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_ENCODINGS = ("7bit", "8bit", "binary", "base64", "quoted-printable", "x-uuencode", "uuencode")
_DAMAGE = ("InvalidBase64LengthDefect", "InvalidBase64CharactersDefect", "CloseBoundaryNotFoundDefect")


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes
    is_damaged: bool


def parse(raw: bytes) -> EmailMessage:
    return email.message_from_bytes(raw, policy=email.policy.default)


def parse_headers(raw: bytes) -> Message:
    return BytesHeaderParser().parsebytes(raw)


def raw_headers(message: Message, name: str) -> list[str]:
    """As written, topmost first. A decoded display name could hold what looks like an address."""
    return [" ".join(str(value).split()) for key, value in message.raw_items() if key.lower() == name]


def attachments(message: EmailMessage) -> list[Attachment]:
    found: list[Attachment] = []
    taken: set[str] = set()
    for part, is_cut_off in _file_parts(message):
        # `email` hands back the encoded text as the content if this header has so much as a space after its word.
        encoding = re.sub(r"\(.*\)|[\s;]", "", str(part.get("Content-Transfer-Encoding", ""))).lower() or "7bit"
        del part["Content-Transfer-Encoding"]
        part["Content-Transfer-Encoding"] = encoding
        content = part.get_payload(decode=True)
        name = PurePosixPath(_name(part))
        unique, number = name.name, 1
        while unique in taken:
            number += 1
            unique = f"{name.stem} ({number}){name.suffix}"
        taken.add(unique)
        is_damaged = is_cut_off or _is_damaged(part) or encoding not in _ENCODINGS
        found.append(Attachment(unique, content if isinstance(content, bytes) else b"", is_damaged))
    return found


def identity(message: EmailMessage, found: list[Attachment]) -> str:
    """Equal for two deliveries of one message. Some senders reuse a Message-ID, so it does not decide alone."""
    headers = [raw_headers(message, name) for name in ("from", "message-id", "date")]
    contents = [(item.name, hashlib.sha256(item.content).hexdigest()) for item in found]
    return hashlib.sha256(repr((headers[:2] if headers[1] else headers, contents)).encode()).hexdigest()[:20]


def _is_damaged(part: Message) -> bool:
    return any(type(defect).__name__ in _DAMAGE for defect in part.defects)


def _file_parts(part: Message, is_cut_off: bool = False, decorates: bool = False) -> Iterator[tuple[Message, bool]]:
    """A forwarded message is opened. Pictures that the text shows, and digital signatures, are not files."""
    if part.is_multipart():
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        for child in children:
            is_last = child is children[-1]
            is_related = part.get_content_subtype() == "related"
            yield from _file_parts(child, is_last and (is_cut_off or _is_damaged(part)), decorates or is_related)
    elif part.get_content_type() not in _SIGNATURES:
        is_shown = part.get_content_maintype() == "image" and (decorates or "Content-ID" in part)
        if part.get_content_disposition() == "attachment" or (part.get_filename() and not is_shown):
            yield part, is_cut_off


def _name(part: Message) -> str:
    written = (part.get_filename() or "").encode(errors="replace").decode()
    base = "".join(filter(str.isprintable, re.split(r"[/\\]", written)[-1])).strip(". ")
    return base[-LONGEST_NAME:] or f"attachment{mimetypes.guess_extension(part.get_content_type()) or ''}"
