"""The resources of an NDJSON file, or of a .json file with a Bundle or a resource."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.health_stores import Incoming, Row
from amorphic_dagster.services.health_stores.fhir_json import DECODER, NotFhir, dumped
from amorphic_dagster.services.health_stores.fhir_rules import check_resource
from amorphic_dagster.services.health_stores.text_lines import numbered_lines

Json = dict[str, Any]
# A Bundle of any other type, such as a document, is a record by itself.
_ENVELOPES = ("collection", "transaction", "batch", "searchset", "history")
_SPACE = re.compile(r"\s*")


def resource_rows(file: Incoming) -> Iterator[Row]:
    lines = numbered_lines(file.path, file.encoding, "JSON")
    is_document = file.name.lower().removesuffix(".gz").endswith(".json")
    for first_line, text in [(1, "".join(line for _, line in lines))] if is_document else lines:
        line, counted, start = first_line, 0, 0
        while (start := _SPACE.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, start), start
            try:
                value, end = DECODER.raw_decode(text, start)
                check_resource(value)
                if value["resourceType"] == "Bundle" and value.get("type") in _ENVELOPES:
                    yield from (_row(resource, dumped(resource), file, line) for resource in _unpacked(value))
                else:
                    written = text[start:end]
                    yield _row(value, dumped(value) if "\n" in written else written, file, line)
            except json.JSONDecodeError as error:
                advice = "" if is_document else "; NDJSON has one whole resource on each line"
                raise BadFile(
                    f"line {first_line + error.lineno - 1 if is_document else line}: not JSON{advice}"
                ) from None
            except NotFhir as error:
                raise BadFile(f"line {line}: {error}") from None
            except (RecursionError, ValueError, OverflowError):
                raise BadFile(f"line {line}: it is nested too deeply, or has a number or time out of range") from None
            start = end


def _row(resource: Json, text: str, file: Incoming, line: int) -> Row:
    kind = resource["resourceType"]
    if "id" not in resource:
        raise NotFhir(f"a {kind} has no id, so nothing could refer to it or update it")
    updated = resource.get("meta", {}).get("lastUpdated")
    return {
        "resource_type": kind,
        "id": resource["id"],
        "patient": resource["id"] if kind == "Patient" else _patient(resource),
        "resource": text,
        "as_of": datetime.fromisoformat(updated.replace(":60", ":59")).astimezone(UTC) if updated else file.uploaded_at,
        "source_line": line,
    }


def _patient(resource: Json) -> str | None:
    """A reference to another server's patient is not one to ours."""
    for about in (resource.get(name) for name in ("subject", "patient", "beneficiary", "for")):
        if isinstance(about, dict) and (found := re.match(r"Patient/([^/]+)", about.get("reference", ""))):
            return found[1]
    return None


def _unpacked(bundle: Json) -> list[Json]:
    """As a server would keep them: each has an id, and refers to the others by theirs."""
    if bundle["type"] == "history":
        raise NotFhir("a history Bundle cannot be imported; export the current resources")
    resources, addresses = [], {}
    for place, entry in enumerate(bundle.get("entry", ())):
        request, resource, address = entry.get("request", {}), entry.get("resource"), entry.get("fullUrl", "")
        if entry.get("search", {}).get("mode") == "outcome":
            continue
        if not resource or request.get("method") not in (None, "POST", "PUT"):
            raise NotFhir(
                f"Bundle.entry[{place}] does not create or update a resource, which is all that an import does"
            )
        own_url = re.fullmatch(rf"{resource['resourceType']}/([A-Za-z0-9.-]{{1,64}})", request.get("url", ""))
        if given := own_url or re.fullmatch(r"urn:uuid:([A-Za-z0-9-]{1,64})", address):
            resource.setdefault("id", given[1])
        if address and "id" in resource:
            addresses[address] = f"{resource['resourceType']}/{resource['id']}"
        resources.append(resource)
    _redirect(resources, addresses)
    return resources


def _redirect(value: Any, addresses: dict[str, str]) -> None:
    if isinstance(value, dict) and isinstance(reference := value.get("reference"), str):
        value["reference"] = addresses.get(reference, reference)
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, list) or (isinstance(item, dict) and item.get("resourceType") != "Bundle"):
            _redirect(item, addresses)
