import pytest

from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.llm.fake import example_of
from amorphic_dagster_tests.nodes.documents.readers import run
from amorphic_dagster_tests.services.test_sandbox import needs_sandbox

SPLITTER = ("file_description", "starting_point_of_file", "ending_point_of_file")


@pytest.mark.parametrize(
    ("kind", "prompts", "makes"),
    [
        ("summarization", ["prompt"], "txt"),
        ("document_splitter", SPLITTER, "pdf"),
        ("field_extractor", ["extraction_instructions"], "json"),
        pytest.param("llm", ["prompt"], "txt", marks=needs_sandbox),
    ],
)
def test_properties_are_filled_in_and_results_are_kept_by_the_filled_text(project, model, kind, prompts, makes):
    project.dataset("d.given", file_type="pdf")
    project.dataset("d.made", file_type=makes)
    node = {"name": "node", "type": kind, "source": "d.given", "target": "d.made", "mode": "all"}
    project.workflow("flow", node | dict.fromkeys(prompts, "In ${language}."))
    project.upload("d.given", "a.pdf", text_pdf(["Hello"]))
    model.answer = lambda asked: example_of(asked.schema) if asked.schema else "result = text_content"
    for language, calls in (("Welsh", 1), ("Dutch", 1), ("Welsh", 0)):
        run(project, "-p", f"language={language}")
        assert [asked.instructions.count(f"In {language}.") for asked in model.taken()] == [len(prompts)] * calls
