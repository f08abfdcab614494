"""An application's own migrations may use Kickoff."""

from alembic import command
from alembic.config import Config

from tests.support.databases import sql

ENV = """
import sqlalchemy as sa
from alembic import context

with sa.create_engine("sqlite:///{folder}/host.db").begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
    assert not context.is_offline_mode()
"""
REVISION = """
from alembic import op
from kickoff import Engine

revision, down_revision = "first", None

def upgrade():
    with Engine("sqlite:///{folder}/kickoff.db") as engine:
        engine.schedule("job", manual=True)
    op.execute("CREATE TABLE orders (id INTEGER)")
"""


def test_an_engine_may_create_its_tables_inside_a_hosts_upgrade(tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "env.py").write_text(ENV.format(folder=tmp_path))
    (tmp_path / "versions" / "first.py").write_text(REVISION.format(folder=tmp_path))
    config = Config()
    config.set_main_option("script_location", str(tmp_path))

    command.upgrade(config, "head")

    tables = sql(f"sqlite:///{tmp_path}/host.db", "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    assert tables == [("alembic_version",), ("orders",)]
