"""Which instances make one study, and which studies one patient."""

import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.services.health_stores.dicom import Instance

_NAMESPACE = uuid.UUID("0d0f1c0e-6a1b-4f59-9b0c-5a3e7d2c8f41")
_OF_THE_PATIENT = {
    "patient_id": "PatientID",
    "issuer": "IssuerOfPatientID",
    "issuer_oid": "IssuerOfPatientID",
    "patient_name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
}


@dataclass(frozen=True)
class Member:
    """One file's instance."""

    version_id: str
    arrival: int
    label: str
    instance: Instance


def resource_id(*identity: Any) -> str:
    """The same in every run and project, and always a legal id."""
    return str(uuid.uuid5(_NAMESPACE, json.dumps(identity)))


def latest(members: Iterable[Member], field: str) -> Any:
    """From the last upload that does not leave it blank."""
    given = [member for member in members if getattr(member.instance, field) is not None]
    return getattr(max(given, key=lambda member: member.arrival).instance, field) if given else None


def patient_traits(member: Member) -> tuple[str | None, ...]:
    return tuple(getattr(member.instance, field) for field in _OF_THE_PATIENT)


def disagreement(study: Sequence[Member]) -> tuple[str, Member, Member] | None:
    """An attribute of the patient on which two files differ, and those files. A blank differs from nothing."""
    for field, keyword in _OF_THE_PATIENT.items():
        values = {_comparable(field, getattr(member.instance, field)): member for member in reversed(study)}
        if len(given := [member for value, member in values.items() if value]) > 1:
            return keyword, given[0], given[1]
    return None


def patient_of(study: Sequence[Member]) -> str:
    """The id of its Patient. Where in doubt, two studies are of two patients: a wrong merge does the greater harm."""
    if not (patient_id := latest(study, "patient_id")):
        return resource_id("patient of", study[0].instance.study_uid)
    if issuer := latest(study, "issuer_oid") or latest(study, "issuer"):
        return resource_id("patient", issuer, patient_id)
    traits = (_comparable(field, latest(study, field)) for field in ("patient_name", "birth_date"))
    return resource_id("patient without issuer", patient_id, *traits)


def _comparable(field: str, value: str | None) -> str | None:
    """A name is compared in its first script, as not every device writes the others."""
    return value.strip("=").partition("=")[0].casefold() if value and field == "patient_name" else value
