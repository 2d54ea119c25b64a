"""Faults of Sessions that show only after many of them, or beside a busy one."""

import asyncio
import contextlib
import os
import socket
import weakref
from pathlib import Path

import docker
import pytest

from toolkit import CodeMode
from toolkit.codemode.connection import Worker
from toolkit.codemode.engine import WORKER
from toolkit.codemode.pool import WARM_WORKERS
from toolkit.errors import SandboxError
from toolkit.locations import project_runtime_dir
from toolkit.sandbox.engine import connect
from toolkit.sandbox.isolation import provider_for
from toolkit.server.beacons import ask_engines


def test_requests_to_the_docker_engine_share_a_connection(docker_client):
    with contextlib.closing(connect()) as client:
        before = len(os.listdir("/dev/fd"))
        for number in range(30):
            assert client.api.images(f"toolkit-absent-{number}") == []
        assert len(os.listdir("/dev/fd")) <= before + 1


async def test_the_socket_of_a_killed_engine_is_removed_and_that_of_a_live_one_kept(tmp_path):
    folder = Path(project_runtime_dir(str(tmp_path)))

    def leave_socket():
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(folder / "engine-dead.sock"))

    async with CodeMode(isolation="process", project=tmp_path):
        leave_socket()
        async with CodeMode(isolation="process", project=tmp_path):
            assert not (folder / "engine-dead.sock").exists()
            assert await asyncio.to_thread(ask_engines, str(tmp_path), "sessions") == [[], []]
        leave_socket()
    assert list(folder.glob("engine-*")) == []


async def test_a_flood_of_calls_that_wait_takes_little_of_each_turn_of_the_loop(tmp_path):
    started = 0

    async def nap() -> None:
        nonlocal started
        started += 1
        await asyncio.sleep(0)

    async with CodeMode([nap], isolation="process", project=tmp_path) as codemode:
        flood = asyncio.create_task(
            codemode.execute("await Promise.all(Array.from({length: 4000}, () => tools.nap()))")
        )
        most = 0
        while not flood.done():
            before = started
            await asyncio.sleep(0)
            most = max(most, started - before)
        assert flood.result().result == "success" and started == 4000 and most <= 100


async def test_a_sound_cell_is_not_blamed_for_the_death_of_the_compiler(tmp_path, docker_client):
    cell = f"/* {'.' * 2000} */ 1 as number"
    async with CodeMode(isolation="docker", project=tmp_path) as codemode:
        first = await codemode.execute(cell)
        # This blocks the loop, so the next Cell is sent before the death is seen.
        docker_client.api.kill(codemode._services.compiler._spare.sandbox._id)
        assert (await codemode.execute(cell, session_id=first.session_id)).data == 1


@pytest.mark.parametrize("then", ["start", "close"])
async def test_a_container_whose_engine_went_down_as_it_was_created_is_removed_later(docker_client, monkeypatch, then):
    provider, create, made = provider_for("docker", WORKER, print), docker.APIClient.create_container, []

    def go_down(*arguments, **options):
        raise ConnectionResetError

    def create_then_go_down(*arguments, **options):
        made.append(create(*arguments, **options)["Id"])
        go_down()

    with monkeypatch.context() as outage:
        outage.setattr(docker.APIClient, "create_container", create_then_go_down)
        outage.setattr(docker.APIClient, "remove_container", go_down)
        with pytest.raises(SandboxError):
            await Worker.start(provider)
        await asyncio.gather(*provider._requests._chores)
    async with contextlib.aclosing(provider):
        if then == "start":
            worker = await Worker.start(provider)
            await asyncio.gather(*provider._requests._chores)
            left = docker_client.api.containers(all=True, filters={"id": made})
            worker.sandbox.kill()
            assert left == []
    assert made and docker_client.api.containers(all=True, filters={"id": made}) == []


async def test_workers_started_for_callers_who_gave_up_are_not_kept(tmp_path):
    async with CodeMode(isolation="process", project=tmp_path) as codemode:
        callers = [asyncio.create_task(codemode.pool.take()) for _ in range(5)]
        await asyncio.sleep(0)
        for caller in callers:
            caller.cancel()
        await asyncio.gather(*codemode.pool._starting)
        assert len(codemode.pool._ready) == WARM_WORKERS


async def test_an_ended_session_frees_its_memory_without_the_cycle_collector(tmp_path, docker_client):
    async with CodeMode(isolation="docker", project=tmp_path) as codemode:
        session_id = (await codemode.execute("1")).session_id
        session = weakref.ref(codemode.live[session_id])
        sandbox = session().worker.sandbox
        await codemode.cancel(session_id)
        del codemode.retained[session_id]
        await asyncio.sleep(0)
        assert session() is None and not sandbox._streams[0]._received and not sandbox._fifos._inbox
