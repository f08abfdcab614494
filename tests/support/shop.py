"""A small shop's steps and workflows."""

import asyncio
import os
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from kickoff import Context, receive, step, task, workflow

done = []


class Order(BaseModel):
    id: int
    total: int
    items: list[str]


class Receipt(BaseModel):
    order: int
    amount: Decimal
    day: date


ORDER = Order(id=7, total=1250, items=["pen", "ink"])


def note(what):
    """With SHOP_LEDGER it also goes to that file, and then hangs while a file named after it is beside that."""
    done.append(what)
    if ledger := os.environ.get("SHOP_LEDGER"):
        with Path(ledger).open("a") as file:
            print(what, file=file)
        while Path(ledger).with_name(what).exists():
            time.sleep(0.01)
    return what


@task(retries=3, timeout="PT30S")
def charge(order: Order, cents: int, context: Context | None = None) -> Receipt:
    note("charge")
    return Receipt(order=order.id, amount=Decimal(cents) / 100, day=date(2027, 1, 4))


async def ship(item: str) -> None:
    await asyncio.to_thread(note, f"ship {item}")


def refund(receipt: Receipt) -> None:
    note(f"refund {receipt.amount}")


@workflow
async def fulfil(order: Order, rest: float = 86400) -> str:
    receipt = await step(charge, order, cents=order.total)
    await asyncio.gather(*(step(ship, item) for item in order.items))
    try:
        await receive("delivered", match={"order": order.id}, timeout="P3D")
    except TimeoutError:
        await step(refund, receipt)
        return "refunded"
    await asyncio.sleep(rest)
    return "done"
