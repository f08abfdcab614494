import pytest

from kickoff import Engine
from kickoff.model.errors import StoreError
from tests.support.databases import connect
from tests.support.tasks import TASK


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["postgres"])
def test_a_schedule_whose_name_another_transaction_holds_is_refused_for_good(db):
    with Engine(f"{db}?read_timeout=15") as engine, connect(db) as other:
        other.exec_driver_sql("BEGIN")
        other.exec_driver_sql("INSERT INTO kickoff_schedules (id, name) VALUES (1000000000, 'job')")
        with pytest.raises(StoreError, match="lock timeout"):
            engine.schedule("job", interval="PT1H", task=TASK)
        other.exec_driver_sql("ROLLBACK")
        assert engine.schedules().items == []
