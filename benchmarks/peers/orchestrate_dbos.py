import asyncio
import sqlite3
import sys
import time

from dbos import DBOS
from orchestrate import answer

database = f"{sys.argv[1]}/dbos.sqlite"
sqlite3.connect(database).execute("PRAGMA journal_mode = WAL").connection.close()
DBOS(config={"name": "bench", "system_database_url": sys.argv[2] or f"sqlite:///{database}", "log_level": "ERROR"})


@DBOS.step()
def nothing() -> float:
    return time.time()


@DBOS.step()
async def nothing_async() -> None:
    pass


@DBOS.workflow()
def chain(length: int) -> list[float]:
    return [nothing() for _ in range(length)]


@DBOS.workflow()
async def fan() -> None:
    await nothing_async()
    await asyncio.gather(*(nothing_async() for _ in range(1000)))
    await nothing_async()


DBOS.launch()
loop = asyncio.new_event_loop()
answer(
    chain=lambda: chain(100),
    fan=lambda: loop.run_until_complete(fan()),
    runs=lambda: [handle.get_result() for handle in [DBOS.start_workflow(chain, 3) for _ in range(200)]],
    trigger=lambda: DBOS.start_workflow(chain, 1).get_result()[0],
)
DBOS.destroy()
