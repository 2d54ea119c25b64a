"""The engine inside someone else's program, which has its own threads, context and failures."""

import asyncio
import contextvars
import threading

from toolkit.codemode.compiler import Compiler
from toolkit.sandbox.process import ProcessProvider

USER = contextvars.ContextVar("user", default="nobody")


async def test_tools_see_the_context_variables_of_the_caller(start):
    async def in_task() -> str:
        return USER.get()

    def in_thread() -> str:
        return USER.get()

    notebook = await start(more_tools=[in_task, in_thread])
    for user in ("first", "second"):
        USER.set(user)
        cell = "(await Promise.all([tools.in_task(), tools.in_thread()])).map(r => r.content[0].text)"
        assert await notebook.value(cell) == [user, user]


async def test_blocking_tools_run_at_once(start):
    everyone = threading.Barrier(40, timeout=30)

    def meet() -> int:
        return everyone.wait()

    notebook = await start(more_tools=[meet])
    assert await notebook.value("(await Promise.all(Array.from({length: 40}, () => tools.meet()))).length") == 40


async def test_any_failure_to_start_a_worker_is_answered(start, monkeypatch):
    async def broken(*_, **__):
        raise KeyError("surprise")

    monkeypatch.setattr(ProcessProvider, "start", broken)
    async with asyncio.timeout(30):
        assert "surprise" in await (await start()).error("1", "runtime")


async def test_waiting_for_the_shared_compiler_is_not_on_the_clock(start, monkeypatch):
    ask_spare = Compiler._ask_spare

    async def queued(*arguments):
        await asyncio.sleep(2.1)
        return await ask_spare(*arguments)

    monkeypatch.setattr(Compiler, "_ask_spare", queued)
    assert (await (await start()).run(f"/* {'x' * 2000} */ 1", timeout_ms=2000)).data == 1
