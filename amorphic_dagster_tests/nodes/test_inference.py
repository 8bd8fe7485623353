import json
import subprocess
import textwrap
import time

import psutil
import pytest

SCORE = {"name": "score", "type": "ml_model_inference", "resource": "m", "source": "d.source", "target": "d.scores"}
SCALE = """
    from pathlib import Path

    def load():
        print("loading the model")
        return int(Path("factor.txt").read_text())

    def predict(rows, model, arguments):
        if (rows.x < 0).any():
            raise ValueError("x is negative")
        return rows.assign(x=rows.x * model + int(arguments.get("plus", 0)))
"""
BY_FILE = """
    import os, time

    def predict(path, arguments):
        if path.read_text() == "crash":
            os._exit(9)
        if path.read_text() == "hang":
            with open(arguments["pid_file"], "w") as file:
                file.write(str(os.getpid()))
            time.sleep(300)
        return {"suffix": path.suffix, "length": path.stat().st_size}
"""


@pytest.fixture
def project(project):
    for dataset in ("d.source", "d.scores"):
        project.dataset(dataset, {"id": "varchar", "x": "bigint"})
    project.write("models/m.py", textwrap.dedent(SCALE))
    project.write("models/factor.txt", "2")
    project.define("models", "m", type="python", entry_point="m.py", artifacts=["factor.txt"])
    project.workflow("w", SCORE)
    project.upload("d.source", "a.csv", "id,x\n007,1\n")
    return project


@pytest.fixture
def by_file(project):
    project.dataset("d.notes", file_type="txt")
    project.dataset("d.lengths", file_type="json")
    project.write("models/m.py", textwrap.dedent(BY_FILE))
    project.define("models", "m", type="python", entry_point="m.py", input="file", output_type="json")
    node = SCORE | {"source": "d.notes", "target": "d.lengths", "arguments": {"pid_file": str(project.root / "pid")}}
    project.workflow("w", node)
    return node


def scores(project):
    return project.rows("from d.scores order by id")


def test_the_model_loads_once_and_one_bad_file_stops_no_other(project):
    project.upload("d.source", "bad.csv", "id,x\nb,-1\n")
    project.upload("d.source", "c.csv", "id,x\nc,4503599627370497\n")
    done = project("run", "w", "--json", code=1)
    assert done.err.count("loading the model") == 1
    assert "bad.csv: m.py, line 10: ValueError: x is negative" in done.json["properties"]["error"]
    assert scores(project) == [("007", 2), ("c", 9007199254740994)]
    [failure] = project("model", "invocations", "d.source", "bad.csv", "--json").json
    assert (failure["model"], failure["status"], "x is negative" in failure["error"]) == ("m", "failed", True)


def test_results_are_reused_until_the_model_is_retrained(project):
    assert project("model", "apply", "m", "d.source", "a.csv").out == '"id","x"\n"007",2\n'
    project.workflow("w", SCORE | {"mode": "all"})
    assert project.run("w")["properties"]["score.service_calls"] == "0"
    project.write("models/factor.txt", "3")
    project.run("w")
    assert scores(project) == [("007", 3)]
    first, second = project("model", "invocations", "d.source", "a.csv", "--json").json
    assert first["model_version"] != second["model_version"]
    assert project("model", "invocations", "d.source", "a.csv", "--result", first["id"]).out.endswith('"007",2\n')
    assert project("model", "list", "--json").json[0]["workflows"] == ["w"]


def test_an_undeclared_file_cannot_shape_results_and_marks_no_file(project):
    project.define("models", "m", type="python", entry_point="m.py")
    assert "`artifacts`" in project.run("w", code=1)["properties"]["error"]
    assert project("model", "invocations", "d.source", "a.csv", "--json").json == []


def test_the_latest_file_or_the_one_that_a_property_names(project):
    project.upload("d.source", "b.csv", "id,x\nb,5\n")
    project.workflow("w", SCORE | {"select_latest_file": "Yes", "arguments": {"plus": "${plus}"}})
    project.run("w", "-p", "plus=1")
    assert scores(project) == [("b", 11)]
    project.workflow("w", SCORE | {"select_latest_file": False, "file_name_execution_property_key": "which"})
    project.run("w", "-p", "which=a.csv")
    assert scores(project) == [("007", 2), ("b", 11)]


def test_equal_bytes_in_two_partitions_are_two_inputs(project):
    for dataset in ("d.parts", "d.part_scores"):
        project.dataset(dataset, {"id": "varchar"}, partition_keys=[{"name": "x", "type": "integer"}])
    for value in (1, 2):
        project.upload("d.parts", "a.csv", "id\na\n", "--partition", f"x={value}")
    outputs = [project("model", "apply", "m", "d.parts", f"x={value}/a.csv").out for value in (1, 2)]
    assert [output.split()[-1] for output in outputs] == ['"a",2', '"a",4']
    assert "several partitions" in project("model", "apply", "m", "d.parts", "a.csv", code=2).text


def test_amorphics_payloads_load_and_take_more_than_100_files(project, by_file):
    (project.root / "workflows/w.yaml").unlink()  # its node writes the same names, with other arguments
    names = [f"{number}.txt" for number in range(102)]
    for name in names:
        project.write(f"many/{name}", name)
    project("upload", "d.notes", project.root / "many")
    project.dataset("d.notes", file_type="txt", id="notes-id")
    choices = [({"DatasetProcessingMode": "CustomFileSelection", "FileNamesList": names[1:]}, 101)]
    for choice, expected in [*choices, ({"DatasetProcessingMode": "AllFiles"}, 102)]:
        node = {"Resource": {"Name": "m", "Id": "m-id"}, "ModuleType": "ml_model_inference", "NodeName": "test_node"}
        node |= {"Arguments": {}, "InputDatasetId": "notes-id", "TargetDatasetId": "d.lengths", **choice}
        markers = [{"ModuleType": f"{name.lower()}_node", "NodeName": name} for name in ("Start", "End")]
        graph = {name: {"success": [], "failure": []} for name in ("Start", "End", "test_node")}
        payload = {"Name": "api", "Description": "", "Keywords": ["Owner: me"], "DefaultExecutionProperties": {}}
        payload |= {"Nodes": [*markers, node], "Graph": graph, "tags": {}}
        project.write("workflows/api.json", json.dumps(payload))
        project.run("api")
        assert len(project.contents("d.lengths")) == expected


def test_a_crash_fails_only_its_file(project, by_file):
    project.upload("d.notes", "1.txt", "crash")
    project.upload("d.notes", "2.txt", "fine")
    assert "1.txt: the model's process exited with 9" in project.run("w", code=1)["properties"]["error"]
    assert project.contents("d.lengths") == [("2.txt-m.json", '{"suffix": ".txt", "length": 4}')]


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_models_process_ends_with_the_run(project, by_file, ending):
    project.upload("d.notes", "1.txt", "hang")
    pid_file = project.root / "pid"
    with subprocess.Popen(project.command("run", "w"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            while not (pid_file.exists() and pid_file.read_text()):
                assert run.poll() is None
                time.sleep(0.1)
            worker = psutil.Process(int(pid_file.read_text()))
            getattr(run, ending)()
            run.wait(60)
        finally:
            run.kill()
    _, alive = psutil.wait_procs([worker], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_an_onnx_model_scores_rows_and_refuses_a_missing_value(project):
    onnx = pytest.importorskip("onnx")
    make, single = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [make.make_node("MatMul", ["input", "weights"], ["score"])],
        "linear",
        [make.make_tensor_value_info("input", single, [None, 2])],
        [make.make_tensor_value_info("score", single, [None, 1])],
        [make.make_tensor("weights", single, [2, 1], [10, 1])],
    )
    model = make.make_model(graph, ir_version=9, opset_imports=[make.make_opsetid("", 17)])
    project.write("models/m.onnx", model.SerializeToString())
    project.define("models", "m", type="onnx", file="m.onnx", features=["y", "x"], keep=["id"])
    project.dataset("d.points", {"id": "varchar", "x": "decimal(4,2)", "y": "integer"})
    project.dataset("d.scores", {"id": "varchar", "score": "real"})
    project.workflow("w", SCORE | {"source": "d.points"})
    for name, rows in {"a.csv": "01,0.25,3\n02,1.50,-1\n", "gap.csv": "03,1,1\n04,,1\n", "none.csv": ""}.items():
        project.upload("d.points", name, f"id,x,y\n{rows}")
    assert project.run("w", code=1)["properties"]["error"].endswith(
        "1 failed: gap.csv: row 2 has no value for 'x', which the model needs"
    )
    assert scores(project) == [("01", 30.25), ("02", -8.5)]


def test_an_onnx_classifier_takes_columns_by_name_and_gives_one_for_each_class(project):
    onnx = pytest.importorskip("onnx")
    make, kinds = onnx.helper, onnx.TensorProto
    by_class = make.make_map_type_proto(kinds.STRING, make.make_tensor_type_proto(kinds.FLOAT, []))
    graph = make.make_graph(
        [
            make.make_node("Cast", ["x"], ["number"], to=kinds.FLOAT),
            make.make_node("MatMul", ["number", "weights"], ["both"]),
            make.make_node("ZipMap", ["both"], ["p"], domain="ai.onnx.ml", classlabels_strings=["no", "yes"]),
        ],
        "classifier",
        [make.make_tensor_value_info("x", kinds.INT64, [1, 1])],
        [
            make.make_tensor_value_info("both", kinds.FLOAT, [1, 2]),
            make.make_value_info("p", make.make_sequence_type_proto(by_class)),
        ],
        [make.make_tensor("weights", kinds.FLOAT, [1, 2], [0.25, 0.75])],
    )
    sets = [make.make_opsetid("", 17), make.make_opsetid("ai.onnx.ml", 3)]
    project.write("models/m.onnx", make.make_model(graph, ir_version=9, opset_imports=sets).SerializeToString())
    project.define("models", "m", type="onnx", file="m.onnx")
    project.upload("d.source", "b.csv", "id,x\na,1\nb,2\n")
    assert project("model", "apply", "m", "d.source", "b.csv").out.split() == [
        '"both_0","both_1","p_no","p_yes"',
        "0.25,0.75,0.25,0.75",
        "0.5,1.5,0.5,1.5",
    ]


@pytest.mark.parametrize(
    ("model", "node", "expected"),
    [
        ({}, {"resource": "n"}, "'n' is not a model"),
        ({"entry_point": "gone.py"}, {}, "no file 'gone.py'"),
        ({"staging": "s3://b"}, {}, "does not apply"),
        ({"output_type": "json"}, {}, "file_type json"),
        ({"type": "onnx", "entry_point": None, "file": "m.py", "features": ["xx"]}, {}, "did you mean 'x'"),
        ({}, {"select_latest_file": "no"}, "needs `file_name_execution_property_key`"),
        ({}, {"select_latest_file": "yes", "mode": "all"}, "in one way"),
    ],
)
def test_check_names_the_mistake(project, model, node, expected):
    project.define("models", "m", **{"type": "python", "entry_point": "m.py"} | model)
    project.workflow("w", SCORE | node)
    assert expected in project("check", code=2).text
