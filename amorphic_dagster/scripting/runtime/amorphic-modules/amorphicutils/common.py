"""Parameters."""

from typing import Any

from amorphic_dagster.scripting.runtime.aws_calls import not_given, parameters


def read_param_store(param_store_key: str | None = None, secure: bool = False, *, key: str = "") -> dict[str, Any]:
    """`secure` changes nothing: a secret is decrypted for the job that may have it, and kept out of its logs."""
    name = param_store_key or key
    if name not in parameters():
        return {"exitcode": 1, "data": None, "message": not_given(name)}
    return {"exitcode": 0, "data": parameters()[name], "message": f"read the parameter {name}"}
