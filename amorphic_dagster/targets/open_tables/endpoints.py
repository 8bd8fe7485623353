"""Whether S3 storage comes with a Glue catalog, as far as the environment tells."""

import os
from typing import Literal
from urllib.parse import urlsplit

_AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


def glue_beside_storage() -> Literal["yes", "maybe", "no"]:
    """An endpoint for all services may be an emulator of AWS or just an object store. Only asking it tells which."""
    shared = os.environ.get("AWS_ENDPOINT_URL")
    storage = os.environ.get("AWS_ENDPOINT_URL_S3") or shared
    if storage and not (urlsplit(storage).hostname or "").endswith(_AWS_HOSTS):
        is_ignored = os.environ.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() == "true"
        if is_ignored or not (shared or os.environ.get("AWS_ENDPOINT_URL_GLUE")):
            return "no"  # boto would call AWS
    return "maybe" if shared and not os.environ.get("AWS_ENDPOINT_URL_GLUE") else "yes"
