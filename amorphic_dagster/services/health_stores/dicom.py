"""Reads a DICOM file's header. No error or warning that leaves here holds a value from it."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.engines import extra
from amorphic_dagster.services.health_stores import Incoming, PassedOver
from amorphic_dagster.services.health_stores.text_lines import CUT_SHORT

_DIRECTORY_CLASS = "1.2.840.10008.1.3.10"
_DEFLATED = "1.2.840.10008.1.2.1.99"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DATE = re.compile(r"(\d{4})(?:[.-]?(\d\d)(?:[.-]?(\d\d))?)?", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3])(?::?([0-5]\d)(?::?([0-5]\d|60)(\.\d{1,6})?)?)?", re.ASCII)
_OFFSET = re.compile(r"[+-](?:(?:0\d|1[0-3])[0-5]\d|1400)", re.ASCII)
_NOT_DICOM = "it is not a DICOM file, or its header is damaged"


@dataclass(frozen=True)
class Instance:
    """Dates and times are written as in FHIR. What the file leaves blank is None."""

    instance_uid: str
    series_uid: str
    study_uid: str
    sop_class_uid: str
    modality: str | None
    patient_id: str | None
    issuer: str | None
    issuer_oid: str | None
    patient_name: str | None
    birth_date: str | None
    sex: str | None
    accession_number: str | None
    study_description: str | None
    study_started: str | None
    series_description: str | None
    series_started: str | None
    series_number: int | None
    body_part: str | None
    instance_number: int | None
    height: int | None
    width: int | None
    frames: int | None
    transfer_syntax_uid: str | None


def read_instance(file: Incoming) -> Instance:
    with extra("health"):
        import pydicom

    with file.path.open("rb") as stream, _remarks() as remarks:
        try:
            # `force` admits files with no preamble. Large values are skipped, not read.
            dataset = pydicom.dcmread(stream, force=True, defer_size=4096)
            if dataset.file_meta.get("MediaStorageSOPClassUID") == _DIRECTORY_CLASS:
                raise PassedOver
            cut_short = _is_cut_short(dataset, file.path.stat().st_size) or _any_says(remarks, "end of file")
            if cut_short and (dataset.preamble or "SOPInstanceUID" in dataset):
                raise BadFile(CUT_SHORT)
            if not dataset.preamble and "SOPInstanceUID" not in dataset:
                raise BadFile(_NOT_DICOM)
            instance = _Header(dataset, file).instance()
        except (BadFile, PassedOver):
            raise
        except Exception:  # pydicom raises all sorts on damaged input
            raise BadFile(_NOT_DICOM) from None
    if _any_says(remarks, "failed to decode", "unknown encoding", "unknown escape"):
        raise BadFile("its text does not fit its SpecificCharacterSet, or that is not a known one")
    return instance


@contextmanager
def _remarks() -> Iterator[list[warnings.WarningMessage]]:
    """pydicom quotes values in its warnings, and logs them too."""
    logger = logging.getLogger("pydicom")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    finally:
        logger.disabled = was_disabled


def _any_says(remarks: list[warnings.WarningMessage], *phrases: str) -> bool:
    return any(phrase in str(remark.message).lower() for remark in remarks for phrase in phrases)


def _is_cut_short(dataset: Any, size: int) -> bool:
    """pydicom stops quietly where the bytes do."""
    if not dataset or dataset.file_meta.get("TransferSyntaxUID") == _DEFLATED:  # zlib has checked that one
        return False
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    length = getattr(last, "length", _UNDEFINED_LENGTH)
    return length != _UNDEFINED_LENGTH and last.value_tell + length > size


@dataclass(frozen=True)
class _Header:
    dataset: Any
    file: Incoming

    def instance(self) -> Instance:
        qualifiers = self.dataset.get("IssuerOfPatientIDQualifiersSequence") or [{}]
        universal = str(qualifiers[0].get("UniversalEntityID") or "").strip()
        is_oid = re.fullmatch(r"[0-2](\.(0|[1-9][0-9]*))+", universal)
        name = "=".join(group.rstrip("^ ") for group in (self.text("PatientName") or "").split("=")).rstrip("=")
        return Instance(
            instance_uid=self.uid("SOPInstanceUID"),
            series_uid=self.uid("SeriesInstanceUID"),
            study_uid=self.uid("StudyInstanceUID"),
            sop_class_uid=self.uid("SOPClassUID"),
            modality=self.text("Modality"),
            patient_id=self.text("PatientID"),
            issuer=self.text("IssuerOfPatientID") or universal or None,
            issuer_oid=universal if is_oid else None,
            patient_name=name or None,
            birth_date=self.date("PatientBirthDate"),
            sex=(self.text("PatientSex") or "").upper() or None,
            accession_number=self.text("AccessionNumber"),
            study_description=self.text("StudyDescription"),
            study_started=self.moment("StudyDate", "StudyTime"),
            series_description=self.text("SeriesDescription"),
            series_started=self.moment("SeriesDate", "SeriesTime"),
            series_number=self.number("SeriesNumber"),
            body_part=self.text("BodyPartExamined"),
            instance_number=self.number("InstanceNumber"),
            height=self.number("Rows"),
            width=self.number("Columns"),
            frames=self.number("NumberOfFrames"),
            transfer_syntax_uid=str(self.dataset.file_meta.get("TransferSyntaxUID") or "") or None,
        )

    def text(self, keyword: str) -> str | None:
        if keyword not in self.dataset or (element := self.dataset[keyword]).is_empty:
            return None
        text = "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)
        if self.dataset.get("SpecificCharacterSet") in (None, "", "ISO_IR 6"):
            try:  # pydicom has taken it for Latin-1
                text = text.encode("latin-1").decode(self.file.encoding)
            except UnicodeError:
                raise BadFile(
                    f"it names no character set, and its {keyword} is not {self.file.encoding}; "
                    "set the dataset's `encoding`"
                ) from None
        if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text := text.strip(" \0\t\r\n")):
            raise BadFile(f"its {keyword} holds a control character")
        return text or None

    def uid(self, keyword: str) -> str:
        if not (uid := self.text(keyword)):
            raise BadFile(f"it has no {keyword}, so it has no place in a study")
        if len(uid) > 64:
            raise BadFile(f"its {keyword} has {len(uid)} characters, and DICOM and FHIR allow 64")
        if not re.fullmatch(r"[A-Za-z0-9.-]+", uid):
            raise BadFile(f"its {keyword} has characters that neither DICOM nor FHIR allows")
        return uid

    def number(self, keyword: str) -> int | None:
        try:
            text = self.text(keyword)
        except (ValueError, OverflowError):
            text = "?"
        if text and not re.fullmatch(r"[+-]?[0-9]{1,12}(\.0*)?", text):
            raise BadFile(f"its {keyword} is not a whole number")
        return int(text.partition(".")[0]) if text else None

    def date(self, keyword: str) -> str | None:
        """As far as it is known: anonymizers cut dates short, or fill them with zeros."""
        if not (text := self.text(keyword) or "").strip("0.-"):
            return None
        found = _DATE.fullmatch(text)
        parts = [part for part in found.groups() if part] if found else ["0"]
        while parts[-1] == "00":
            parts.pop()
        try:
            date(*(int(part) for part in (*parts, 1, 1)[:3]))
        except ValueError:
            raise BadFile(f"its {keyword} is not a date") from None
        return "-".join(parts)

    def moment(self, date_keyword: str, time_keyword: str) -> str | None:
        """FHIR has no time without a zone, so where none is known this is the day alone."""
        day, time, offset = self.date(date_keyword), self.text(time_keyword), self.text("TimezoneOffsetFromUTC")
        if not (day and len(day) == 10 and time and (offset or self.file.timezone)):
            return day
        if not (found := _TIME.fullmatch(time)):
            raise BadFile(f"its {time_keyword} is not a time of day")
        if offset and not _OFFSET.fullmatch(offset):
            raise BadFile("its TimezoneOffsetFromUTC is not an offset such as +0100")
        hour, minute, second = (part or "00" for part in found.groups()[:3])
        zone = f"{offset[:3]}:{offset[3:]}" if offset else _offset_at(f"{day}T{hour}:{minute}", str(self.file.timezone))
        return f"{day}T{hour}:{minute}:{second}{found[4] or ''}{zone}" if zone else day


def _offset_at(local_time: str, zone: str) -> str | None:
    """None where the clocks changed, so that the time came twice or never."""
    moment = datetime.fromisoformat(local_time).replace(tzinfo=ZoneInfo(zone))
    offset = moment.utcoffset() or timedelta()
    if offset != moment.replace(fold=1).utcoffset() or offset.seconds % 60:
        return None
    return moment.isoformat()[-6:]
