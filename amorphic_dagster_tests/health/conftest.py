import pytest

for engine in ("pydicom", "pysam", "fhirclient", "fhir.resources"):
    pytest.importorskip(engine)
