"""A mail folder on an IMAP server, opened so that nothing in it can change."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imapclient import IMAPClient, exceptions

from amorphic_dagster.errors import SetupError, TransientError, shown, suggest
from amorphic_dagster.services.mail.trust import trusting
from amorphic_dagster.sources.secrets import Secrets
from amorphic_dagster.spec.datasources.email import EmailSource

TIMEOUT_SECONDS = 60


class ImapFolder:
    def __init__(self, source: EmailSource, root: Path, secrets: Secrets) -> None:
        self._source, self._root, self._secrets = source, root, secrets
        self._host = source.host or ""
        self._name = f"the mail server {self._host}:{source.imap_port}"

    @contextmanager
    def opened(self) -> Iterator["ImapFolder"]:
        source = self._source
        with self._errors():
            trust = trusting(self._root, source.ca_file)
            is_tls = source.imap_security == "tls"
            self._server = IMAPClient(
                self._host, source.imap_port, ssl=is_tls, ssl_context=trust, timeout=TIMEOUT_SECONDS
            )
        try:
            with self._errors():
                if source.imap_security == "starttls":
                    self._server.starttls(trust)
                self._log_in()
                self._validity = self._select()
            yield self
        finally:
            with suppress(OSError, exceptions.IMAPClientError):
                self._server.shutdown()

    def listing(self) -> list[str]:
        """Oldest first. A number stands for one message only while the folder's UIDVALIDITY is the same."""
        with self._errors():
            # The reply to one search of a large folder would be longer than imaplib takes.
            spans = (f"{first}:{min(first + 49_999, self._size)}" for first in range(1, self._size + 1, 50_000))
            numbers = {uid for span in spans for uid in self._server.search([span, "UNDELETED"])}
        return [f"{self._validity}/{uid}" for uid in sorted(numbers)]

    def address(self, key: str) -> str:
        validity, uid = key.split("/")
        return f"imap://{self._source.host}/{self._source.folder};UIDVALIDITY={validity}/;UID={uid}"

    def headers(self, key: str) -> bytes | None:
        return self._fetch(key, "HEADER")

    def read(self, key: str) -> bytes | None:
        return self._fetch(key, "")

    def _fetch(self, key: str, section: str) -> bytes | None:
        """None if the message has been removed since the listing."""
        uid = int(key.partition("/")[2])
        with self._errors():
            return self._server.fetch([uid], [f"BODY.PEEK[{section}]"]).get(uid, {}).get(f"BODY[{section}]".encode())

    def _log_in(self) -> None:
        user, source = self._secrets.read(self._source.username or ""), self._source
        if source.token:
            self._server.oauth2_login(user, self._secrets.secret(source.token.get_secret_value()))
            return
        password = self._secrets.secret(source.password.get_secret_value() if source.password else "")
        if password.isascii() and user.isascii():
            self._server.login(user, password)
        else:
            self._server.plain_login(user, password)

    def _select(self) -> int:
        try:
            state = self._server.select_folder(self._source.folder, readonly=True)
        except exceptions.IMAPClientAbortError:
            raise
        except exceptions.IMAPClientError:
            folders = [name for _, _, name in self._server.list_folders()]
            wanted = self._source.folder
            raise SetupError(f"{self._name} has no folder {shown(wanted)}; {suggest(wanted, folders)}") from None
        self._size = state[b"EXISTS"]
        return state[b"UIDVALIDITY"]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except exceptions.LoginError:
            raise SetupError(f"{self._name} refused the login; check `username`, and `password` or `token`") from None
        except ssl.SSLCertVerificationError as error:
            raise SetupError(
                f"{self._name} is not trusted ({error.verify_message}); name its authority's certificate as `ca_file`"
            ) from None
        except exceptions.CapabilityError as error:
            raise SetupError(f"{self._name}: {error}; check `port` and `security`") from None
        except (OSError, UnicodeError, exceptions.IMAPClientError) as error:
            raise TransientError(f"{self._name} failed: {error}; check `host`, `port` and `security`") from None
