"""PgQueuer on asyncpg and uvloop, with batches of 500. It stores no result."""

import asyncio
import time

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from benchmarks.drivers import work


async def _open(url, *, is_new=True):
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    if is_new:
        await queries.install()
    return connection, queries


async def _fill(queries, count):
    for first in range(0, count, 1000):
        payloads = [b"%d" % n for n in range(first, min(first + 1000, count))]
        await queries.enqueue(["job"] * len(payloads), payloads, [0] * len(payloads))


async def _start_worker(url, job):
    manager = QueueManager((await _open(url, is_new=False))[1])
    manager.entrypoint("job")(job)
    return asyncio.create_task(manager.run(batch_size=500))


async def enqueue(url, count=work.ENQUEUED):
    _, queries = await _open(url)
    await queries.enqueue("job", b"first")
    started = time.perf_counter()
    for n in range(count):
        await queries.enqueue("job", b"%d" % n)
    return count / (time.perf_counter() - started)


async def enqueue_many(url, count=work.JOBS):
    _, queries = await _open(url)
    await queries.enqueue("job", b"first")
    started = time.perf_counter()
    await _fill(queries, count)
    return count / (time.perf_counter() - started)


async def drain(url, count=work.JOBS):
    async def job(row):
        work.numbered(int(row.payload))

    connection, queries = await _open(url)
    await _fill(queries, count)
    await connection.execute("ANALYZE")
    started, worker = time.perf_counter(), await _start_worker(url, job)
    while len(work.done) < count or await connection.fetchval("SELECT EXISTS (SELECT FROM pgqueuer)"):
        assert not worker.done(), worker.exception()
        await asyncio.sleep(0.002)
    rate = count / (time.perf_counter() - started)
    assert sorted(work.done) == [*range(count)]
    return rate


async def latency(url):
    async def job(row):
        work.arrived(float(row.payload))

    await _open(url)
    worker = await _start_worker(url, job)
    median = await asyncio.to_thread(work.median_latency_ms, __spec__.name, url)
    worker.cancel()
    return median


async def feed(url):
    _, queries = await _open(url, is_new=False)
    for _ in work.now_and_then():
        await queries.enqueue("job", b"%f" % time.monotonic())


if __name__ == "__main__":
    loop = uvloop.new_event_loop()
    works = (enqueue, enqueue_many, drain, latency, feed)
    work.main(
        {it.__name__: lambda *args, it=it, **options: loop.run_until_complete(it(*args, **options)) for it in works}
    )
