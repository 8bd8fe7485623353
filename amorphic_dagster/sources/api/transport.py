"""One HTTP exchange, tried again while its failure may pass."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import Any

import requests

from amorphic_dagster.errors import SetupError, TerminalError, TransientError
from amorphic_dagster.sources.api.urls import label

LARGEST_REPLY = 256 * 2**20
LONGEST_WAIT_SECONDS = 900
FIRST_WAIT_SECONDS = 0.5
TIMEOUT_SECONDS = (15, 120)
_PASSING = (408, 425, 429, 500, 502, 503, 504)

# These write whole URLs and signatures into their messages.
for _name in ("urllib3.connectionpool", "urllib3.connection", "oauthlib"):
    logging.getLogger(_name).setLevel(logging.ERROR)

Signer = Callable[[requests.PreparedRequest], requests.PreparedRequest]


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    content: bytes
    next_link: str | None


def unsigned(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Without a signer, requests would look for a login in ~/.netrc."""
    return request


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """The caller follows redirects, as requests would take our headers to another host."""


class Transport:
    def __init__(self, ca_file: str | None, retries: int, log: Callable[[str], None]) -> None:
        self._ca_file, self._retries, self._log = ca_file, retries, log
        self._session = _Session()

    def close(self) -> None:
        self._session.close()

    def send(self, method: str, url: str, signer: Signer = unsigned, **options: Any) -> Answer:
        tries = 0
        while True:
            asked = None
            try:
                answer = self._once(method, url, signer, options)
                asked = retry_after(answer.headers)
                # Some APIs say 403 when they throttle.
                if answer.status not in _PASSING and (answer.status != 403 or asked is None):
                    return answer
                failure = f"{label(url)} answered {answer.status}"
            except TransientError as error:
                failure = str(error)
            wait = min(FIRST_WAIT_SECONDS * 2**tries, 60) if asked is None else asked
            if wait > LONGEST_WAIT_SECONDS:
                raise TransientError(f"{failure} and asks for a wait of {wait:,.0f} s; run again after that")
            if (tries := tries + 1) > self._retries:
                raise TransientError(f"{failure} (try {tries} of {tries}); run again later")
            self._log(f"{failure}; trying again in {wait:.1f} s")
            sleep(wait)

    def _once(self, method: str, url: str, signer: Signer, options: dict[str, Any]) -> Answer:
        """The libraries' own messages quote the query and the headers, so none is passed on."""
        self._session.cookies.clear()  # a cookie jar does not tell one port from another
        try:
            with self._session.request(
                method, url, auth=signer, stream=True, timeout=TIMEOUT_SECONDS, verify=self._ca_file or True, **options
            ) as response:
                content = bytearray()
                for chunk in response.iter_content(2**20):
                    content += chunk
                    if len(content) > LARGEST_REPLY:
                        raise TerminalError(
                            f"{label(url)} sent more than the limit of {LARGEST_REPLY:,} bytes; ask for smaller pages"
                        )
                links = (link for link in response.links.values() if "next" in link.get("rel", "").lower().split())
                return Answer(response.status_code, response.headers, bytes(content), next(links, {}).get("url"))
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise SetupError(
                    f"the certificate of {label(url)} is not trusted; name its authority's certificate as `ca_file`"
                ) from None
            raise TransientError(f"no TLS connection to {label(url)} could be kept up") from None
        except requests.Timeout:
            raise TransientError(f"{label(url)} did not answer in time") from None
        except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
            raise TransientError(f"the reply from {label(url)} broke off") from None
        except ValueError:
            raise SetupError(
                f"no request to {label(url)} can be made; check `url`, and `headers` and `auth` for line breaks"
            ) from None
        except OSError:
            raise TransientError(f"{label(url)} cannot be reached, or hung up") from None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, or a date, which is read against the server's own clock."""
    written = headers.get("Retry-After", "").strip()
    if written.replace(".", "", 1).isdecimal():
        return float(written)
    then = _moment(written)
    return None if then is None else max(0, then - (_moment(headers.get("Date", "")) or time()))


def _moment(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
