import pytest

from amorphic_dagster.examples.scaffold import create_project
from amorphic_dagster.examples.scans_data import LETTERS


def test_scans_become_a_table_of_names(project):
    for engine in ("rapidocr", "transformers"):
        pytest.importorskip(engine, reason="the extras ocr and text are needed")
    (project.root / "amorphic.yaml").unlink()
    create_project(project.root, "scans")
    project("upload", "post.scans", project.root / "incoming")
    project.run("read_post")
    mentions = set(project.rows("select letter, type, name from post.mentions"))
    for letter, (sender, firm, city, goods, _) in LETTERS.items():
        named = {(kind, name) for its_letter, kind, name in mentions if its_letter == letter}
        assert named == {("PERSON", sender), ("ORGANIZATION", firm), ("LOCATION", city)}
        cells = (
            f"select text from post.text__table_cells where source_file = '{letter}' order by row_number, column_number"
        )
        assert project.column(cells) == ["Item", "Boxes", *goods[0], *goods[1]]
