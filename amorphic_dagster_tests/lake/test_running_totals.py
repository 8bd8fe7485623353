import random

import pytest

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files, running_totals
from amorphic_dagster.lake.ledger.commits import Author, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.spec.loader import load_project


def change_something(commit, known, chance):
    """Retiring what is retired already, as a writer with an old listing may, must not count twice."""
    action = chance.choice(["add"] * 4 + ["retire"] * 3 + ["restore"] * 2 + ["rebuild"]) if known else "add"
    if action == "add":
        name, status = str(len(known)), chance.choice(["completed", "completed", "pending", "failed"])
        new = Version(
            name, name, chance.choice(["d.t", "d.t", "d.other"]), name, "{}", "", chance.randrange(99), "", 0, ""
        )
        known.append(commit.record(Staged(new).but(status=status, rows=chance.choice([None, 0, 3, 50]))))
    elif action == "retire":
        commit.retire([chance.choice(known)], chance.choice(["replaced", "deleted", "expired"]))
    elif action == "restore":
        (version,) = files.by_ids(commit.connection, [chance.choice(known).id])
        if version.status != "completed":
            commit.record(Staged(version).but(status="completed", retired=None))
    else:
        commit.rebuild(Staged(chance.choice(known)).but(rows=chance.randrange(9)))


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_they_equal_a_fresh_count_after_any_changes(project, monkeypatch, request, ledger):
    if ledger == "postgres":
        project.settings(ledger=request.getfixturevalue("postgres").url)
    monkeypatch.setattr(running_totals, "WORTH_NOTING", 3)
    chance, known = random.Random(1), []
    with Lake(load_project(project.root)) as lake:
        for _ in range(200):
            with lake.commit(Author()) as commit:
                change_something(commit, known, chance)
            with lake.ledger.read() as connection:
                counted = files.totals(connection, "d.t")
            assert running_totals.running_totals(lake.ledger, "d.t") == counted
