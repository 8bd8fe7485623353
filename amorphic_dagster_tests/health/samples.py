"""Small health files, and ways to read and import them."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import pydicom
import pysam

from amorphic_dagster.services.health_stores import Incoming
from amorphic_dagster.services.health_stores.contents import rows_of
from amorphic_dagster.spec.health import HealthStore

PYDICOM_DATA = Path(pydicom.__file__).parent / "data"
VCF_HEADER = (
    "##fileformat=VCFv4.2\n"
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">\n'
    '##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">\n'
    '##INFO=<ID=DB,Number=0,Type=Flag,Description="In dbSNP">\n'
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS1\tS2\n"
)
VCF = VCF_HEADER + (
    "chr1\t100\trs1\tA\tC,T\t29.123456789\tPASS\tAF=0.123456789012,.;DP=16777217;DB;NEW=a,b\tGT:AD\t1|2:0,3,4\t./.\n"
    "chr1\t3000000000\t.\tGTC\t.\t.\t.\t.\tGT\t0\t0/.\n"
)


def dicom(instance="1", study="1", series="1", **attributes):
    """An attribute that is None is left out."""
    dataset = pydicom.Dataset()
    given = {
        "SOPClassUID": pydicom.uid.CTImageStorage,
        "SOPInstanceUID": f"1.2.3.{instance}",
        "StudyInstanceUID": f"1.2.4.{study}",
        "SeriesInstanceUID": f"1.2.5.{study}.{series}",
        "Modality": "CT",
        "PatientID": "MRN-77",
        "PatientName": "Quill^Ada",
        "PatientBirthDate": "19700203",
    }
    for keyword, value in (given | attributes).items():
        if value is not None:
            kind = pydicom.datadict.dictionary_VR(keyword)
            dataset.add(pydicom.DataElement(keyword, kind, value, validation_mode=pydicom.config.IGNORE))
    dataset.preamble, dataset.file_meta = bytes(128), pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.save_as(stream := io.BytesIO())
    return stream.getvalue()


def patient(key="p1", updated=None, **elements):
    return {
        "resourceType": "Patient",
        "id": key,
        **({"meta": {"lastUpdated": updated}} if updated else {}),
        **elements,
    }


def ndjson(*resources):
    return "".join(json.dumps(resource) + "\n" for resource in resources)


def fastq(*names, bases="ACGT"):
    return "".join(f"@{name}\n{bases}\n+\n{'I' * len(bases)}\n" for name in names)


def alignments(folder, mode, samples=("NA1",)):
    """Two reads, of which one is aligned twice. The reference is gone once they are written."""
    (fasta := folder / "reference.fa").write_text(">c1\n" + "ACGT" * 50 + "\n")
    header = {"SQ": [{"SN": "c1", "LN": 200}], "RG": [{"ID": name, "SM": name} for name in samples]}
    with pysam.AlignmentFile(folder / "reads", mode, header=header, reference_filename=str(fasta)) as out:
        for name, flag, place in (("a", 0, "c1\t1\t60\t4M"), ("a", 256, "c1\t5\t0\t4M"), ("b", 4, "*\t0\t0\t*")):
            out.write(pysam.AlignedSegment.fromstring(f"{name}\t{flag}\t{place}\t*\t0\t0\tACGT\tIIII", out.header))
    fasta.unlink()
    return (folder / "reads").read_bytes()


def incoming(folder, name, content, **more):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Incoming(path, name, datetime(2026, 1, 1, tzinfo=UTC), {}, **more)


def read(folder, kind, files, **more):
    store = HealthStore(name="s", type=kind, source="a.b")
    return list(rows_of(store, [incoming(folder, name, content, **more) for name, content in files.items()]))


def define_store(project, kind, **fields):
    """Its files go in h.files, and its table is h.store."""
    project.dataset("h.files", file_type="others")
    project.define("stores", "store", type=kind, source="h.files", **fields)


def upload_all(project, dataset, files, *options):
    paths = [project.write(f"incoming/{name}", content) for name, content in files.items()]
    project("upload", dataset, *paths, *options)


def said(project, name, *options, code=0):
    """What a run's nodes have to say."""
    return project("logs", project.run(name, *options, code=code)["run_id"]).text
