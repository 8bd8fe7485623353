"""Puts a mail together, so that no text in it can become a header."""

import mimetypes
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from email.message import EmailMessage
from email.policy import default
from email.utils import formatdate, getaddresses, make_msgid

from amorphic_dagster.spec.addresses import mailbox

# Seven bits pass every server unchanged.
_POLICY = default.clone(cte_type="7bit")
LONGEST_SUBJECT = 900


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes


@dataclass(frozen=True)
class Mail:
    to: Sequence[str]
    subject: str
    body: str
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    is_html: bool = False
    attachments: Sequence[Attachment] = ()

    @property
    def recipients(self) -> list[str]:
        return [*self.to, *self.cc, *self.bcc]

    @property
    def mailboxes(self) -> list[str]:
        return list(dict.fromkeys(map(mailbox, self.recipients)))

    def without(self, mailboxes: Collection[str]) -> "Mail":
        """Each other recipient stays once, in the first field that names them."""
        seen = set(mailboxes)

        def new(addresses: Sequence[str]) -> list[str]:
            kept = {mailbox(address): address for address in addresses if mailbox(address) not in seen}
            seen.update(kept)
            return list(kept.values())

        return replace(self, to=new(self.to), cc=new(self.cc), bcc=new(self.bcc))


def compose(sender: str, mail: Mail) -> EmailMessage:
    mail = mail.without(())
    message = EmailMessage(_POLICY)
    message["From"] = sender
    for header, addresses in (("To", mail.to), ("Cc", mail.cc), ("Bcc", mail.bcc)):
        if addresses:
            message[header] = ", ".join(addresses)
    subject = _one_line(mail.subject)
    message["Subject"] = subject if len(subject) <= LONGEST_SUBJECT else f"{subject[:LONGEST_SUBJECT]}..."
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=mailbox(sender).rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"  # no out-of-office replies
    body = mail.body.encode(errors="backslashreplace").decode()
    message.set_content(body, subtype="html" if mail.is_html else "plain")
    for attachment in mail.attachments:
        kind, compression = mimetypes.guess_type(attachment.name)
        is_plain_file = kind and not compression and not kind.startswith(("message/", "multipart/"))
        main, _, sub = str(kind if is_plain_file else "application/octet-stream").partition("/")
        message.add_attachment(attachment.content, maintype=main, subtype=sub, filename=_one_line(attachment.name))
    return message


def _one_line(text: str) -> str:
    """A line break would start another header, and `=?` an encoded word, which may hold one."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split()).replace("=?", "= ?")


def envelope(message: EmailMessage) -> tuple[list[str], bytes]:
    """Who gets a message, and its bytes as they get it."""
    fields = [str(message[header]) for header in ("To", "Cc", "Bcc") if header in message]
    visible = deepcopy(message)
    del visible["Bcc"]
    return [address for _, address in getaddresses(fields)], visible.as_bytes(policy=_POLICY.clone(linesep="\r\n"))
