"""The way to pysam."""

import io
from contextlib import redirect_stderr
from typing import Any, BinaryIO

from amorphic_dagster.services.engines import extra

# With only the flags asked for, htslib never looks for a CRAM file's reference, on disk or on the network.
_FLAGS_ONLY = [b"required_fields=2"]


def quiet_pysam() -> Any:
    """htslib would print the records and sample names that it objects to."""
    with extra("health"):
        import pysam

    pysam.set_verbosity(0)
    return pysam


def open_alignments(stream: BinaryIO, is_cram: bool) -> Any:
    pysam = quiet_pysam()
    with redirect_stderr(io.StringIO()):  # on a damaged header, pysam prints a traceback besides raising
        return pysam.AlignmentFile(stream, check_sq=False, format_options=_FLAGS_ONLY if is_cram else None)
