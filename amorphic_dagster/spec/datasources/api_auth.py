"""`auth` of an API datasource."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import SecretStr, model_validator

from amorphic_dagster.spec.model import Model, Texts, choice

AuthType = Literal["none", "basic", "bearer", "api_key", "oauth1", "oauth2"]
_OTHER_NAMES = {
    "no_auth": "none",
    "basic_auth": "basic",
    "bearer_token": "bearer",
    "client_credentials": "oauth2",
    "oauth2_client_credentials": "oauth2",
}
# For each type, the keys that it needs and those that it may have.
_KEYS = {
    "none": ((), ()),
    "basic": (("username",), ("password",)),
    "bearer": (("token",), ()),
    "api_key": (("key",), ("header", "param")),
    "oauth1": (("consumer_key", "consumer_secret"), ("token", "token_secret", "signature_method", "realm")),
    "oauth2": (("token_url", "client_id", "client_secret"), ("scope", "audience")),
}


def require_keys(model: Model, what: str, needed: tuple[str, ...], optional: tuple[str, ...]) -> None:
    """For a model whose `type` decides which of its other keys apply."""
    if missing := [key for key in needed if getattr(model, key) is None]:
        raise ValueError(f"{what} needs `{'`, `'.join(missing)}`")
    if stray := sorted(model.model_fields_set - {"type", *needed, *optional}):
        takes = f"; it takes `{'`, `'.join(needed + optional)}`" if needed + optional else ""
        raise ValueError(f"`{stray[0]}` does not apply to {what}{takes}")


class Auth(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "ApiKey": "key",
        "AccessToken": "token",
        "AccessTokenSecret": "token_secret",
        "Scopes": "scope",
        "user": "username",
        "value": "key",
    }

    type: Annotated[AuthType, choice(AuthType, **_OTHER_NAMES)]
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    key: SecretStr | None = None
    header: str = "X-API-Key"
    param: str | None = None
    consumer_key: SecretStr | None = None
    consumer_secret: SecretStr | None = None
    token_secret: SecretStr | None = None
    signature_method: Literal["HMAC-SHA1", "HMAC-SHA256", "HMAC-SHA512"] = "HMAC-SHA1"
    realm: str | None = None
    token_url: str | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    scope: Texts = ()
    audience: str | None = None

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        require_keys(self, f"{self.type} auth", *_KEYS[self.type])
        if {"header", "param"} <= self.model_fields_set:
            raise ValueError("the key goes in a `header` or in a query `param`; keep one of them")
        return self
