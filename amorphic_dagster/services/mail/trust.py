"""Whose certificates a mail server may show."""

import ssl
from pathlib import Path

from amorphic_dagster.errors import SetupError


def trusting(project_root: Path, ca_file: str | None) -> ssl.SSLContext:
    path = project_root / ca_file if ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise SetupError(f"`ca_file` {path} cannot be read as PEM certificates: {error.strerror}") from None
