"""Amorphic's API payloads for a workflow load and run as they are."""

import json

import pytest


@pytest.mark.parametrize(
    ("selection", "taken"),
    [
        ({"DatasetProcessingMode": "AllFiles"}, ["a.csv", "b.csv"]),
        ({"DatasetProcessingMode": "CustomFileSelection", "FileNamesList": ["b.csv"]}, ["b.csv"]),
    ],
)
def test_an_inference_workflow(project, selection, taken):
    project.dataset("ml.inputs", {"n": "integer"}, id="in-1")
    project.dataset("ml.outputs", {"n": "integer"}, id="out-1")
    project.write("models/same.py", "def predict(rows):\n    return rows\n")
    project.define("models", "same", type="python", entry_point="same.py")
    inference = {
        "Resource": {"Name": "same", "Id": "model-1"},
        "ModuleType": "ml_model_inference",
        "NodeName": "score",
        "Arguments": {},
        "InputDatasetId": "in-1",
        "TargetDatasetId": "out-1",
    }
    markers = [{"ModuleType": f"{name.lower()}_node", "NodeName": name} for name in ("Start", "End")]
    payload = {
        "Name": "scoring",
        "Description": "",
        "Keywords": ["Owner: ana"],
        "DefaultExecutionProperties": {},
        "Nodes": [*markers, inference | selection],
        "Graph": {name: {"success": [], "failure": []} for name in ("Start", "End", "test_node")},
        "tags": {},
    }
    project.write("workflows/scoring.json", json.dumps(payload))
    for number, name in enumerate(("a.csv", "b.csv")):
        project.upload("ml.inputs", name, f"n\n{number}\n")
    plan = project("plan", "scoring", "--json").json
    assert (plan["nodes"][-1]["files"], plan["cost_usd"]) == (taken, 0)
    assert set(project.run("scoring")["nodes"].values()) == {"success"}
    assert [name for name, _ in project.contents("ml.outputs")] == [f"{name}-same.csv" for name in taken]
