"""Puts an API's credentials on a request."""

import base64
import json
import math
import time
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import requests
from oauthlib import oauth1

from amorphic_dagster.errors import SetupError
from amorphic_dagster.sources.api.hiding import Hiding
from amorphic_dagster.sources.api.transport import Transport
from amorphic_dagster.sources.api.urls import label, origin, with_params
from amorphic_dagster.spec.datasources.api_auth import Auth

# A token is renewed when this much of its life has passed.
_RENEW_AT = 0.9


class Credentials:
    def __init__(self, auth: Auth, url: str, secrets: Hiding, transport: Transport) -> None:
        self._auth, self._secrets, self._transport = auth, secrets, transport
        self._headers: dict[str, str] = {}
        self._params: dict[str, str] = {}
        self._oauth1 = None
        self._token_due = 0.0 if auth.type == "oauth2" else math.inf
        reveal, login = secrets.reveal, urlsplit(url)
        if auth.type == "basic":
            # Some APIs take their key as the user's name.
            user = secrets.filled(auth.username, "" if auth.password else "token")
            self._headers = self._basic(user, reveal(auth.password))
        elif auth.type == "bearer":
            self._headers = {"Authorization": f"Bearer {reveal(auth.token).strip()}"}
        elif auth.type == "api_key":
            (self._params if auth.param else self._headers)[auth.param or auth.header] = reveal(auth.key).strip()
        elif auth.type == "oauth1":
            keys = (
                reveal(key) or None for key in (auth.consumer_key, auth.consumer_secret, auth.token, auth.token_secret)
            )
            self._oauth1 = oauth1.Client(*keys, signature_method=auth.signature_method, realm=auth.realm)
        elif auth.type == "none" and login.username:
            self._headers = self._basic(secrets.add(unquote(login.username)), unquote(login.password or ""))

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if time.monotonic() >= self._token_due:
            self._fetch_token()
        request.headers.update(self._headers)
        request.url = with_params(request.url or "", self._params)
        if self._oauth1:
            # Only a form is part of the signature, and we send none.
            _, signed, _ = self._oauth1.sign(request.url, request.method)
            request.headers["Authorization"] = self._secrets.add(signed["Authorization"])
        return request

    def renew(self) -> bool:
        """After a 401: whether another try would have a new token."""
        if self._auth.type == "oauth2":
            self._token_due = 0
        return self._auth.type == "oauth2"

    def _basic(self, user: str, password: str) -> dict[str, str]:
        return {"Authorization": self._secrets.add(f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}")}

    def _fetch_token(self) -> None:
        auth, secrets = self._auth, self._secrets
        origin(url := secrets.url(auth.token_url or ""))
        client, secret = secrets.filled(auth.client_id), secrets.reveal(auth.client_secret)
        form = {"grant_type": "client_credentials", "scope": " ".join(auth.scope) or None, "audience": auth.audience}
        form, asked_at = secrets.filled(form), time.monotonic()
        accept = {"Accept": "application/json"}
        # The standard has the client log in by a header, and lets servers ask for it in the form instead.
        answer = self._transport.send("POST", url, data=form, headers=accept | self._basic(client, secret))
        if answer.status in (400, 401, 403):
            form |= {"client_id": client, "client_secret": secret}
            answer = self._transport.send("POST", url, data=form, headers=accept)
        granted = {}
        with suppress(ValueError, TypeError):
            granted = dict(json.loads(answer.content))
        if answer.status >= 300 or not isinstance(granted.get("access_token"), str):
            said = f" ({granted['error']})" if "error" in granted else ""
            raise SetupError(
                f"{label(url)} answered {answer.status}{said} and gave no token; "
                "check `token_url`, `client_id`, `client_secret` and `scope`"
            )
        self._headers = {"Authorization": secrets.add(f"Bearer {granted['access_token']}")}
        self._token_due = math.inf
        with suppress(KeyError, ValueError, TypeError):
            self._token_due = asked_at + float(granted["expires_in"]) * _RENEW_AT
