"""A subscription as a Python workflow. subscription.yaml names it."""

import asyncio

from kickoff import receive, reinstantiate, step, task, workflow

DAY = 86400


@task(retries=3, no_retry=[ValueError])
def bill(customer: str, cents: int) -> str:
    if cents > 100_000:
        raise ValueError("that is over the card's limit")
    return f"billed {customer} {cents / 100:.2f}"


def tell(customer: str, text: str) -> None:
    print(f"To {customer}: {text}")


@workflow
async def subscribe(customer: str, cents: int = 900, month: int = 1) -> str:
    try:
        receipt = await step(bill, customer, cents)
    except ValueError as error:
        await step(tell, customer, f"We could not bill you: {error}")
        return "unpaid"
    await step(tell, customer, f"Month {month}: {receipt}")
    try:
        async with asyncio.timeout(30 * DAY):
            await receive("cancel", match={"customer": customer})
    except TimeoutError:
        reinstantiate(customer, cents, month + 1)
    await step(tell, customer, "Sorry to see you go")
    return f"cancelled in month {month}"
