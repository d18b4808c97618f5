"""Makes the databases once, since their migrations take far longer than a start."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import packages
import settings
from addresses import Ports
from contents import REGION
from failure import run

# Neutron's migrations need MySQL or PostgreSQL, so its tables are made from its models.
NEUTRON_TABLES = """
import sqlalchemy
from neutron.db.migration.models import head
head.get_metadata().create_all(sqlalchemy.create_engine("sqlite:///neutron.db"))
"""


def create(template: Path, root: Path) -> None:
    """Fills `template`, which appears only once it is complete."""
    partial = template.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    settings.write(partial, root, Ports.unused())

    def run_in_order(commands: list[list[str]]) -> None:
        for command in commands:
            run([packages.PYTHON, *command], cwd=partial, env=packages.environment(root))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run_in_order, migrations(root)))
    for file in partial.glob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA journal_mode = WAL")
    partial.rename(template)


def migrations(root: Path) -> list[list[list[str]]]:
    def manage(project: str, *arguments: str) -> list[str]:
        return [f"{root}/usr/bin/{project}-manage", "--config-file", f"{project}.conf", *arguments]

    def cell(command: str, name: str, *arguments: str) -> list[str]:
        return manage("nova", "cell_v2", command, "--database_connection", settings.database_url(name), *arguments)

    return [
        [
            manage("nova", "api_db", "sync"),
            cell("map_cell0", "nova_cell0"),
            cell("create_cell", "nova_cell1", "--transport-url", "fake:/"),
            manage("nova", "db", "sync"),
        ],
        [
            manage("keystone", "db_sync"),
            manage("keystone", "fernet_setup", f"--keystone-user={os.getuid()}", f"--keystone-group={os.getgid()}"),
            manage("keystone", "bootstrap", "--bootstrap-password", settings.ADMIN, "--bootstrap-region-id", REGION),
        ],
        [manage("placement", "db", "sync")],
        [manage("glance", "db_sync")],
        [manage("cinder", "db", "sync")],
        [["-c", NEUTRON_TABLES]],
    ]
