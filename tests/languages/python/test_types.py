"""Steps and results have the types of their functions."""

import pytest
from mypy import api

from tests.support.needs import ROOT

PROGRAM = """
from typing import assert_type
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session
from kickoff import Context, Engine, Handle, receive, step, task, workflow

@task(retries=3)
def charge(order: str, cents: int, context: Context | None = None) -> float: return 0
@task
async def ship(item: str) -> bool: return True
def plain(n: int) -> bytes: return b""

@workflow(timeout="P1D")
async def child(n: int) -> list[int]: return [n]

@workflow
async def fulfil(order: str) -> str:
    assert_type(await step(charge, order, cents=1), float)
    assert_type(await step(ship.using(retries=1), "pen"), bool)
    assert_type(await step(plain, 1), bytes)
    assert_type(await step(child, 1), list[int])
    assert_type(await receive("paid", int, timeout="P1D"), int)
    await step(url="https://example.com")
    await step(charge, order, cents="1")  # wrong
    await step(child)  # wrong
    return order

async def main(engine: Engine, session: Session, other: AsyncSession) -> None:
    assert_type(charge("a", 1), float)
    assert_type(engine.enqueue(fulfil, "a").result(), str)
    assert_type(await engine.enqueue(task(plain).using(key="k"), 1), bytes)
    assert_type(engine.enqueue_many(ship, ["a"]), list[Handle[bool]])
    assert_type(engine.within(session).enqueue(plain, 1), Handle[bytes])
    assert_type(await engine.within(other).enqueue(fulfil, "a"), Handle[str])
    engine.enqueue(fulfil, 7)  # wrong
    engine.within(session).enqueue(charge, "a")  # wrong
"""


@pytest.mark.slow
def test_mypy_finds_the_wrong_calls_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(ROOT / "engine"))  # an editable install is hidden from type checkers
    (tmp_path / "program.py").write_text(PROGRAM)
    report = api.run(["--strict", "--follow-imports=silent", str(tmp_path / "program.py")])[0]
    found = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert found == {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}, report
