"""A load that is killed at random, while its source is being written, ends equal to the source."""

import os
import random
import signal
import subprocess
import sys
import threading

import pytest

# Kills the run at one of the steps that touch the ledger or storage, counted from the first connection to the source.
KILLER = """
import os, signal, sys
import sqlalchemy as sa
from amorphic_dagster.cli.main import main
from amorphic_dagster.lake.storage import Storage

left, armed = int(sys.argv.pop(1)), False

def step(connection=None, *_):
    global left, armed
    armed = armed or (connection is not None and connection.dialect.name != "sqlite")
    left -= armed
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)

sa.event.listen(sa.Engine, "after_cursor_execute", step)
put = Storage.put
Storage.put = lambda *arguments: (put(*arguments), step())[0]
main()
"""


def keep_writing(database, seed, stop):
    """Each writer has its own rows, and holds its transactions open for a while."""
    chance, mine = random.Random(seed), []
    with database.engine.connect() as connection:
        while not stop.is_set():
            connection.exec_driver_sql("begin")
            mine.append(number := len(mine) * 2 + seed)
            for statement in (
                f"insert into events (note) values ({number})",
                f"insert into orders values ({number}, 0, now())",
                f"update orders set note = note + 1, at = now() where id = {chance.choice(mine[-20:])}",
                f"delete from orders where id = {chance.choice(mine) if chance.random() < 0.3 else -1}",
            ):
                connection.exec_driver_sql(statement)
            stop.wait(chance.random() * 0.2)
            connection.exec_driver_sql("commit")


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_killed_loads_end_equal_to_the_source(project, shop, database, kills):
    database(
        "create table orders (id integer primary key, note integer, at timestamp null)",
        "create table events (id serial primary key, note integer)",
    )
    shop(database, tables=["orders"], mode="full_load_and_cdc", cursor="at")
    project("datasource", "prepare", "shop")
    project.dataset("shop.events", {"id": "bigint", "note": "integer"})
    source = {"type": "jdbc", "url": "${env:SHOP_URL}", "table": "events", "cursor": "id", "target": "shop.events"}
    project.define("datasources", "events", **source)
    stop, chance = threading.Event(), random.Random(kills)
    writers = [threading.Thread(target=keep_writing, args=(database, seed, stop)) for seed in (0, 1)]
    endings = []
    for writer in writers:
        writer.start()
    try:
        for turn in range(kills):
            name = ("shop", "events")[turn % 2]
            if chance.random() < 0.5:
                project.run(name)
            command = [sys.executable, "-c", KILLER, str(chance.randrange(25, 75)), "run", name]
            done = subprocess.run(
                command, env=os.environ | {"AMORPHIC_PROJECT": str(project.root)}, capture_output=True
            )
            assert done.returncode in (0, -signal.SIGKILL), done.stderr
            endings.append(done.returncode)
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    assert -signal.SIGKILL in endings
    for name, table in (("shop", "orders"), ("events", "events")):
        project.run(name)
        rows = database(f"select id, note from {table} order by id")
        assert rows
        assert project.rows(f"select id, note from shop.{table} order by id") == rows
