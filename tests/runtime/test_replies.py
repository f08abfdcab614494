import time

import pytest

from kickoff.interpreter.signals import Answer
from kickoff.runtime.messaging import replies
from kickoff.runtime.messaging.outbox import Outbox


def test_a_waiting_thread_is_handed_an_answer_only_once_it_is_committed(timeline, monkeypatch):
    database = timeline.engine.core.database

    def answer(tx, message):
        replies.reply(tx, Answer("ticket", message, None), Outbox(), 0)
        return 1 / message

    with replies.expecting("ticket"):
        with pytest.raises(ZeroDivisionError):
            database.write(lambda tx: answer(tx, 0))
        assert replies.wait(database, "ticket", time.monotonic()) is None
        database.write(lambda tx: answer(tx, 7))
        monkeypatch.delattr("kickoff.store.replies.get")
        assert replies.wait(database, "ticket", time.monotonic()) == {"message": 7, "fault": None}
