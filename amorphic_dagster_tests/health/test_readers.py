import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pysam
import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster_tests.health.samples import VCF, VCF_HEADER, alignments, fastq, ndjson, patient, read

OBSERVATION = {"resourceType": "Observation", "id": "o", "status": "final", "code": {"text": "weight"}}
ABSENT = {"extension": [{"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "masked"}]}


@pytest.mark.parametrize(
    "resource",
    [
        {"resourceType": "MedicinalProduct", "id": "only-in-r4", "name": [{"productName": "x"}]},
        OBSERVATION | {"status": "corrected", "effectiveDateTime": "2016-12-31T23:59:60Z"},
        patient(birthDate="1970", _gender=ABSENT, name=[{"given": ["A", None], "_given": [None, ABSENT]}]),
        patient(contained=[{"resourceType": "Organization", "id": "o"}], name=[{"text": "a\u2028b"}]),
    ],
)
def test_r4_is_taken(tmp_path, resource):
    (row,) = read(tmp_path, "healthlake", {"a.ndjson": json.dumps(resource, ensure_ascii=False)})
    assert json.loads(row["resource"]) == resource


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"resourceType": "SubscriptionTopic", "id": "from-r4b"}, "no resourceType of FHIR R4"),
        (OBSERVATION | {"triggeredBy": [{"type": "reflex"}]}, "no element 'triggeredBy' in FHIR R4"),
        (OBSERVATION | {"status": "SECRET"}, "value set observation-status"),
        (OBSERVATION | {"valueQuantity": {"value": "1.5"}}, "valueQuantity.value must be a number"),
        (OBSERVATION | {"valueString": "SECRET", "valueBoolean": True}, r"more than one value\[x\]"),
        (OBSERVATION | {"effectiveDateTime": "2024-01-01T10:00:00"}, "a zone"),
        ({"resourceType": "Observation", "id": "o", "status": "final"}, "Observation.code is required"),
        (patient(birthDate="2023-02-29"), "valid date"),
        (patient(telecom=[{"rank": 0}]), "from 1"),
        (patient(name=[{"given": ["SECRET", 7]}]), r"given\[1\] must be text"),
        (patient(name=[]), "null or empty"),
        (patient(active=None), "null or empty"),
        (patient("SECRET name"), "id must be"),
        ({"resourceType": "Patient"}, "has no id"),
        (
            {"resourceType": "Bundle", "type": "batch", "entry": [{"request": {"method": "DELETE", "url": "a"}}]},
            "entry",
        ),
        ('{"resourceType":"Patient","id":"a","id":"b"}', "same key twice"),
        ('{"resourceType":"Patient","id":"SECRET', "not JSON"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_is_not_r4_is_refused_by_line_and_path(tmp_path, line, reason):
    text = ndjson(patient()) + "\n" + (line if isinstance(line, str) else json.dumps(line))
    with pytest.raises(BadFile, match=f"line 3: .*{reason}") as caught:
        read(tmp_path, "healthlake", {"a.ndjson": text})
    assert "SECRET" not in str(caught.value)


def test_a_bundle_is_unpacked_with_its_references_and_decimals(tmp_path):
    weight = OBSERVATION | {"subject": {"reference": "urn:uuid:ab-12"}, "valueQuantity": {"value": 7}}
    entries = [{"fullUrl": "urn:uuid:ab-12", "resource": {"resourceType": "Patient"}}, {"resource": weight}]
    text = json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}, indent=1)
    rows = read(tmp_path, "healthlake", {"a.json": text.replace(": 7", ": 70.10000000000000000100")})
    assert [(row["id"], row["patient"]) for row in rows] == [("ab-12", "ab-12"), ("o", "ab-12")]
    assert '"value":70.10000000000000000100' in rows[1]["resource"]


def bgzipped(folder, text):
    (folder / "plain").write_text(text)
    pysam.tabix_compress(str(folder / "plain"), str(folder / "packed"), force=True)
    return (folder / "packed").read_bytes()


@pytest.mark.parametrize(("kind", "text"), [("variant", VCF), ("healthlake", ndjson(patient("a"), patient("b")))])
def test_how_text_is_saved_changes_nothing(tmp_path, kind, text):
    windows = "\ufeff" + text.replace("\n", " \r\n") + "\r\n"
    for saved in (windows, gzip.compress(windows.encode()), bgzipped(tmp_path, text)):
        assert read(tmp_path, kind, {"a": saved}) == read(tmp_path, kind, {"a": text})


def test_variants_keep_every_digit_allele_and_sample(tmp_path):
    first, second, haploid, half = read(tmp_path, "variant", {"a.vcf": VCF})
    assert json.loads(first["info"]) == {"AF": ["0.123456789012", None], "DP": "16777217", "DB": True, "NEW": "a,b"}
    assert (first["qual"], first["alt"], first["alleles"], first["phased"]) == (29.123456789, "C,T", '["C","T"]', True)
    assert json.loads(first["format"]) == {"AD": ["0", "3", "4"]}
    assert (second["sample_id"], second["genotype"], second.get("alleles")) == ("S2", "./.", None)
    assert [haploid[key] for key in ("end_position", "alt", "qual", "filter")] == [3000000002, None, None, None]
    assert half["alleles"] == '["GTC",null]'
    assert len(read(tmp_path, "annotation", {"a.vcf": VCF})) == 2


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ("1 5 . A C . . . GT 0/1\n", "10 fields"),
        ("1 5 . A C . . . GT 0/1 0/2\n", "allele that ALT does not have"),
        ("1 5 . A C . . AF=high GT 0/1 0/1\n", "INFO/AF is declared as Float"),
        ("1 5 . A C . . DP=1;DP=2 GT 0/1 0/1\n", "two values"),
        ("1 1_0 . A C . . . GT 0/1 0/1\n", "POS"),
        ("1 5 . A C . . . GT 0/1 0/1:3\n", "more values"),
        ("1 5 . A C . . . GT:AD 0/1 0/1:3,1", "may be cut short"),
    ],
)
def test_a_broken_record_is_refused_by_line(tmp_path, record, reason):
    with pytest.raises(BadFile, match=f"line 8: .*{reason}"):
        read(tmp_path, "variant", {"a.vcf": VCF_HEADER + record.replace(" ", "\t")})


def test_compressed_files_that_are_cut_short_are_refused(tmp_path):
    cut = [("variant", gzip.compress(VCF.encode())[:-9]), ("variant", bgzipped(tmp_path, VCF)[:-28])]
    cut += [("sequence", alignments(tmp_path, "wb")[:-28]), ("sequence", alignments(tmp_path, "wc")[:-38])]
    for kind, content in cut:
        with pytest.raises(BadFile, match="cut short"):
            read(tmp_path, kind, {"a": content})


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (fastq("a/2"), "ends after 1 reads"),
        (fastq("b/2", "a/2"), "another name"),
        (fastq("a/2", "b/2")[:-3], "4 bases and 2 scores"),
        (">a\nACGT\n", "FASTQ read"),
    ],
)
def test_a_pair_must_match(tmp_path, second, reason):
    with pytest.raises(BadFile, match=reason):
        read(tmp_path, "sequence", {"s_R1.fq": fastq("a/1", "b/1"), "s_R2.fq": second})


def test_a_read_set_has_one_sample(tmp_path):
    (row,) = read(tmp_path, "sequence", {"a.bam": alignments(tmp_path, "wb")})
    assert [row[key] for key in ("sample_id", "read_count", "aligned_count", "base_count")] == ["NA1", 2, 1, 8]
    with pytest.raises(BadFile, match="2 samples"):
        read(tmp_path, "sequence", {"a.bam": alignments(tmp_path, "wb", ("A", "B"))})


def test_a_cram_is_read_without_asking_anyone_for_its_reference(tmp_path, monkeypatch):
    asked = []

    class References(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), References) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cram = alignments(tmp_path, "wc")
        monkeypatch.setenv("REF_PATH", f"{url}/%s")
        (row,) = read(tmp_path, "sequence", {"a.cram": cram})
        server.shutdown()
    assert (row["file_type"], row["read_count"], row["aligned_count"], asked) == ("CRAM", 2, 1, [])
