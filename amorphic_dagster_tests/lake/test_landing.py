import os

from amorphic_dagster import build_definitions

TABLE = {"id": "integer"}


def ids(project):
    return project.column("select id from d.t order by id")


def test_each_file_loads_once_whatever_its_timestamp(project):
    project.dataset("d.t", TABLE)
    os.utime(project.drop("d.t", "a.csv", "id\n1\n"), (36000, 36000))
    project("process", "d.t")
    os.utime(project.drop("d.t", "b.csv", "id\n2\n"), (36000, 36000))
    os.utime(project.drop("d.t", "c.csv", "id\n3\n"), (35700, 35700))
    project.drop("d.t", "upload_date=17/ada/csv/a.csv", "id\n1\n")
    project("process", "d.t")
    project("process", "d.t")
    assert ids(project) == [1, 2, 3]
    assert not list(project.root.glob("lake/landing/**/*.csv"))


def test_a_file_still_being_copied_loads_once_and_whole(project):
    project.dataset("d.t", TABLE)
    download = project.drop("d.t", "b.csv.crdownload", "id\n9\n")
    with project.drop("d.t", "a.csv").open("w") as copy:
        print("id\n1", file=copy, flush=True)
        assert "still being written" in project("process", "d.t").err
        print("2", file=copy)
    project("process", "d.t")
    assert (ids(project), download.exists()) == ([1, 2], True)


def test_a_rejected_or_undecided_file_moves_into_the_lake(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n")
    project.drop("d.t", "a.csv", "id\n2\n")
    project.drop("d.t", "b.csv", "id\nx\n")
    project("process", "d.t", code=1)
    assert project.statuses("d.t") == [("a.csv", "completed"), ("a.csv", "pending"), ("b.csv", "failed")]
    project("process", "d.t", "--replace")
    assert ids(project) == [2]


def test_a_marker_alone_does_not_empty_a_reload_dataset(project):
    project.dataset("d.t", TABLE, update="reload")
    project.upload("d.t", "a.csv", "id\n1\n")
    marker = project.drop("d.t", "_SUCCESS")
    project("process", "d.t")
    assert (ids(project), marker.exists()) == ([1], False)


def test_storage_on_s3_has_a_landing_zone_too(project, bucket):
    project.settings(storage=f"s3://{bucket.name}/lake", landing_settle_seconds=0.1)
    project.dataset("d.t", TABLE)
    bucket.put_object(Key="lake/landing/d/t/a.csv", Body=b"id\n1\n")
    project.drop("d.t", "b.csv", "id\n2\n")
    project("process", "d.t")
    assert ids(project) == [1, 2]
    assert not [item for item in bucket.objects.filter(Prefix="lake/landing") if item.size]


def test_a_partitions_own_marker_does_not_finish_a_reload(project):
    project.dataset("d.t", TABLE, update="reload", partition_keys=["region"])
    job = build_definitions(project.root).resolve_job_def("load_landing_zones")
    for number, region in enumerate(("eu", "us")):
        project.drop("d.t", f"region={region}/part.csv", f"id\n{number}\n")
        project.drop("d.t", f"region={region}/_SUCCESS")
        job.execute_in_process()
    assert ids(project) == []
    project.drop("d.t", "_SUCCESS")
    job.execute_in_process()
    assert ids(project) == [0, 1]
