"""What a parcel adds to its store's table."""

from collections.abc import Iterator, Sequence

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.health_stores import Incoming, PassedOver, Row
from amorphic_dagster.services.health_stores.dicom import read_instance
from amorphic_dagster.services.health_stores.fhir_files import resource_rows
from amorphic_dagster.services.health_stores.read_sets import read_set_row
from amorphic_dagster.services.health_stores.vcf import vcf_rows
from amorphic_dagster.spec.health import HealthStore

_COMPANIONS = (".bai", ".crai", ".csi", ".tbi", ".idx", ".fai", ".gzi", ".md5")


def rows_of(store: HealthStore, files: Sequence[Incoming]) -> Iterator[Row]:
    file = files[0]
    if file.name.lower().endswith(_COMPANIONS):
        raise PassedOver
    if store.type == "healthlake":
        if not file.path.stat().st_size:
            raise BadFile("the file is empty")
        yield from resource_rows(file)
    elif store.type == "healthimaging":
        yield vars(read_instance(file)) | {"as_of": file.uploaded_at}
    elif store.type == "sequence":
        yield read_set_row(store, files) | {"mate_file": files[1].name if files[1:] else None}
    else:
        yield from vcf_rows(file, by_sample=store.type == "variant")
