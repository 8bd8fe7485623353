"""Text, form fields and tables from documents. Every backend gives the same shapes, all of which JSON can hold."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from amorphic_dagster.services.calls import ServiceCall

# Left, top, right and bottom, as fractions of the page, from its top left corner.
Box = list[float]
# The text of a tick box.
SELECTED, NOT_SELECTED = "SELECTED", "NOT_SELECTED"


class Word(TypedDict):
    text: str
    box: Box
    confidence: float  # from 0 to 1, here and below; 1 for what a PDF's text layer says


class Line(Word):
    words: list[Word]


class FormField(TypedDict):
    key: str  # as printed, with its colon
    value: str  # empty if not filled in
    box: Box  # around both
    confidence: float


class Cell(Word):
    row: int  # both count from 1
    column: int
    row_span: int
    column_span: int


class Table(TypedDict):
    rows: int
    columns: int
    cells: list[Cell]  # by row, then column; a merged cell comes once, at its top left, with all its words
    box: Box


class Page(TypedDict):
    number: int  # from 1
    lines: list[Line]  # in reading order, with those in forms and tables; a wide gap ends a line
    form_fields: list[FormField]  # empty without the feature Forms
    tables: list[Table]  # empty without the feature Tables


class Document(TypedDict):
    pages: list[Page]  # every page, also a blank one


class Textract(Protocol):
    @property
    def engine(self) -> str:
        """The backend and model. Results are reused only within one engine."""

    def analyze(self, call: ServiceCall, features: Sequence[str], language: str = "en") -> Document:
        """Reads a PDF, JPG or PNG. `features` are among Text, Forms and Tables, and lines come with any of them.

        Raises `BadFile`, `TransientError` or `SetupError`. Called from several threads.
        """


def page_text(page: Page) -> str:
    return "".join(f"{line['text']}\n" for line in page["lines"])


def document_text(document: Document) -> str:
    """With an empty line between pages."""
    return "\n".join(map(page_text, document["pages"]))
