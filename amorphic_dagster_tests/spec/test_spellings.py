"""Other ways to write a key, and what is said of a wrong value."""

from amorphic_dagster.spec.loader import load_project


def test_amorphic_s_keys_are_accepted_in_snake_case(project):
    for name in "ab":
        project.dataset(f"s.{name}", {"n": "integer"})
    project.write("models/m.py", "def predict(rows): return rows")
    project.define("models", "m", type="python", entry_point="m.py")
    node = {"node_name": "n", "module_type": "ml_model_inference", "model": "m", "source": "s.a", "target": "s.b"}
    node |= {"dataset_processing_mode": "CustomFileSelection", "file_names_list": ["a.csv"]}
    for key in ("default_execution_properties", "execution_properties"):
        project.workflow("w", node, **{key: {"k": "v"}})
        workflow = load_project(project.root).workflows["w"]
        loaded = workflow.node("n")
        assert (workflow.properties, loaded.resource, loaded.mode, loaded.files) == (
            {"k": "v"},
            "m",
            "selected",
            ("a.csv",),
        )


def test_a_wrong_value_gets_one_true_message(project):
    flow = {"name": "n", "type": "dataflow", "source": "s.a", "target": "s.b", "steps": [{"distinct": ["id"]}]}
    project.workflow("w", flow, {"name": "v", "type": "file_load_validation", "timeout": "30s"})
    said = project("check", code=2).out
    assert "distinct:" in said and "at least 1 item" not in said
    assert "the unit is minutes" in said
