"""Real PostgreSQL and MariaDB servers on loopback, each with its data in a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa

PASSWORD = "s3cret-Pa55word"
# Neither server agrees to run as root.
ACCOUNT = "nobody" if os.geteuid() == 0 else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


@dataclass(frozen=True)
class Database:
    url: str  # as a user writes it, with the password
    engine: sa.Engine

    def __call__(self, *statements):
        """Commits each statement, and gives the rows of the last."""
        with self.engine.connect() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None


class _Server:
    def __enter__(self):
        pytest.importorskip(self.driver)
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp())
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "users.sql").write_text(
            f"GRANT ALL ON *.* TO 'admin'@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        if ACCOUNT:
            shutil.chown(self.folder, ACCOUNT)
        subprocess.run(self.creation(), user=ACCOUNT, cwd=self.folder, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), user=ACCOUNT, cwd=self.folder, stdout=log, stderr=log)
        while True:
            try:
                return self.database(self.own_database)("select 1")
            except sa.exc.OperationalError:
                assert self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.1)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def database(self, name):
        place = f"admin:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        engine = sa.create_engine(
            f"{self.scheme}+{self.driver}://{place}", isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        return Database(f"{self.scheme}://{place}", engine)

    def new_database(self, options=""):
        name = f"db_{uuid.uuid4().hex}"
        self.database(self.own_database)(f"create database {name} {options}")
        return self.database(name)


class Postgres(_Server):
    scheme, driver, own_database, stop_signal = "postgresql", "psycopg", "postgres", signal.SIGINT

    def new_english_database(self):
        """It sorts as most real ones do: punctuation first, and letter case last."""
        return self.new_database("template template0 locale_provider icu icu_locale 'en-US'")

    def creation(self):
        options = "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        return [_program("initdb"), *options.split()]

    def command(self):
        options = f"-D data -F -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        return [_program("postgres"), *options.split()]


class MariaDb(_Server):
    scheme, driver, own_database, stop_signal = "mysql", "pymysql", "mysql", signal.SIGTERM

    def creation(self):
        return [_program("mariadb-install-db"), "--no-defaults", f"--datadir={self.folder}/data", "--skip-test-db"]

    def command(self):
        options = (
            f"--no-defaults --datadir={self.folder}/data --socket={self.folder}/socket --bind-address=127.0.0.1 "
            f"--port={self.port} --init-file={self.folder}/users.sql --skip-name-resolve "
            "--character-set-server=utf8mb4 --innodb-flush-log-at-trx-commit=0"
        )
        return [_program("mariadbd"), *options.split()]
