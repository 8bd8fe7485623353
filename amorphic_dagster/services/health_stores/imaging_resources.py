"""A patient and their studies as FHIR R4 resources."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from amorphic_dagster.services.health_stores.studies import Member, latest, resource_id

Json = dict[str, Any]
_DCM = "http://dicom.nema.org/resources/ontology/DCM"
_IDENTIFIER_TYPES = "http://terminology.hl7.org/CodeSystem/v2-0203"
_UNKNOWN = {"system": "http://terminology.hl7.org/CodeSystem/v3-NullFlavor", "code": "UNK"}
_REPRESENTATION = "http://hl7.org/fhir/StructureDefinition/iso21090-EN-representation"
_GENDERS = {"M": "male", "MALE": "male", "F": "female", "FEMALE": "female", "O": "other", "OTHER": "other"}


def patient_ndjson(patient_id: str, members: Sequence[Member]) -> bytes:
    """The Patient, then each ImagingStudy."""
    studies = _grouped(members, "study_uid")
    resources = [_patient(patient_id, members), *(_study(patient_id, uid, studies[uid]) for uid in sorted(studies))]
    lines = (json.dumps(resource, ensure_ascii=False, separators=(",", ":")) + "\n" for resource in resources)
    return "".join(lines).encode()


def _grouped(members: Iterable[Member], field: str) -> dict[str, list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[getattr(member.instance, field)].append(member)
    return groups


def _element(**values: Any) -> Json:
    """FHIR allows nothing empty."""
    return {name: value for name, value in values.items() if value or value == 0}


def _typed(code: str, value: str | None, **more: Any) -> list[Json]:
    return (
        [_element(type={"coding": [{"system": _IDENTIFIER_TYPES, "code": code}]}, value=value, **more)] if value else []
    )


def _patient(patient_id: str, members: Sequence[Member]) -> Json:
    oid, sex = latest(members, "issuer_oid"), latest(members, "sex")
    assigner = _element(display=latest(members, "issuer"))
    return _element(
        resourceType="Patient",
        id=patient_id,
        identifier=_typed("MR", latest(members, "patient_id"), system=oid and f"urn:oid:{oid}", assigner=assigner),
        name=_names(latest(members, "patient_name") or ""),
        gender=sex and _GENDERS.get(sex, "unknown"),
        birthDate=latest(members, "birth_date"),
    )


def _names(written: str) -> list[Json]:
    """DICOM writes family^given^middle^prefix^suffix, in up to three scripts."""
    names = []
    for script, group in zip(("ABC", "IDE", "SYL"), written.split("=", 2), strict=False):
        family, given, middle, prefix, suffix = (part.strip() for part in (*group.split("^", 4), *[""] * 4)[:5])
        lists = {"given": (given, middle), "prefix": (prefix,), "suffix": (suffix,)}
        if name := _element(family=family, **{key: list(filter(None, parts)) for key, parts in lists.items()}):
            marks = [{"url": _REPRESENTATION, "valueCode": script}] if "=" in written else []
            names.append(_element(extension=marks) | name)
    return names


def _study(patient_id: str, uid: str, members: Sequence[Member]) -> Json:
    series = _numbered(_series(*group) for group in _grouped(members, "series_uid").items())
    modalities = {each["modality"]["code"]: each["modality"] for each in series if each["modality"] != _UNKNOWN}
    return _element(
        resourceType="ImagingStudy",
        id=resource_id("study", uid),
        identifier=[
            {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"},
            *_typed("ACSN", latest(members, "accession_number")),
        ],
        status="available",
        modality=[modalities[code] for code in sorted(modalities)],
        subject={"reference": f"Patient/{patient_id}"},
        started=latest(members, "study_started"),
        numberOfSeries=len(series),
        numberOfInstances=sum(each["numberOfInstances"] for each in series),
        description=latest(members, "study_description"),
        series=series,
    )


def _series(uid: str, members: Sequence[Member]) -> Json:
    instances = _numbered(
        _element(
            uid=instance_uid,
            sopClass={"system": "urn:ietf:rfc:3986", "code": f"urn:oid:{latest(copies, 'sop_class_uid')}"},
            number=_unsigned(latest(copies, "instance_number")),
        )
        for instance_uid, copies in _grouped(members, "instance_uid").items()
    )
    modality = latest(members, "modality")
    return _element(
        uid=uid,
        number=_unsigned(latest(members, "series_number")),
        modality={"system": _DCM, "code": re.sub(r"\s+", " ", modality)} if modality else _UNKNOWN,
        description=latest(members, "series_description"),
        numberOfInstances=len(instances),
        bodySite=_element(display=latest(members, "body_part")),
        started=latest(members, "series_started"),
        instance=instances,
    )


def _unsigned(number: int | None) -> int | None:
    """DICOM allows a negative number, and FHIR has no place for one."""
    return number if number is not None and 0 <= number < 2**31 else None


def _numbered(elements: Iterable[Json]) -> list[Json]:
    return sorted(elements, key=lambda element: (element.get("number", 2**31), element["uid"]))
