"""What can be told of a document without reading it."""

from pathlib import Path


def count_pages(path: Path) -> int:
    """Raises `BadFile` for a file that is empty, corrupt, encrypted or too large, before anything is paid for."""
    from amorphic_dagster.services import pdfs

    if pdfs.is_pdf(path):
        with pdfs.open_pdf(path) as pdf:
            return pdfs.page_count(pdf)
    from amorphic_dagster.services.images import image_size

    image_size(path)
    return 1
