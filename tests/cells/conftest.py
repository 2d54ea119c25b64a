import asyncio
import contextlib

import pytest
import pytest_asyncio

from toolkit import CodeMode, Tool, ToolError, ToolResult


class Tools:
    """Tools that record what happens to them."""

    def __init__(self):
        self.log = []
        self.started = asyncio.Event()
        self.cancelled = asyncio.Event()
        self.release = asyncio.Event()

    def all(self):
        async def echo(arguments):
            self.log.append(arguments)
            return arguments

        return [Tool(name="echo", handler=echo), self.fail, self.hold, self.terminate, self.text]

    async def fail(self):
        raise ToolError("It broke")

    async def hold(self):
        self.started.set()
        try:
            await self.release.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise

    async def terminate(self):
        return ToolResult([{"type": "text", "text": "enough"}], terminate=True)

    async def text(self, size: int) -> str:
        return "x" * size


class Notebook:
    """One Session, used Cell after Cell."""

    def __init__(self, codemode, tools):
        self.codemode, self.tools, self.id = codemode, tools, None

    async def run(self, script, **options):
        result = await self.codemode.execute(script, session_id=self.id, **options)
        self.id = result.session_id
        return result

    async def value(self, script):
        result = await self.run(script, timeout_ms=60_000)
        assert result.result == "success", result.error
        return result.data

    async def error(self, script, code="script", **options):
        result = await self.run(script, **options)
        assert result.error and result.error.code == code, result
        return result.error.message


def engine_in(request, kind, tools=(), **options):
    if kind != "process":
        request.getfixturevalue("docker_client")
    return CodeMode(tools, isolation="process" if kind == "process" else "docker", **options)


@pytest.fixture(params=["process", "docker", "attach"])
def kind(request, monkeypatch):
    """Each way of running a worker."""
    monkeypatch.setenv("TOOLKIT_CHANNEL", request.param)
    return request.param


@pytest.fixture
async def start(request, tmp_path):
    """Starts engines that end with the test."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(kind="process", more_tools=(), **options):
            tools = Tools()
            engine = engine_in(request, kind, [*tools.all(), *more_tools], project=tmp_path, **options)
            return Notebook(await stack.enter_async_context(engine), tools)

        yield start


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["process", "docker"])
async def shared(request):
    """One Session for a module's tests of the language, since starting a worker takes longer than most of them."""
    tools = Tools()
    async with engine_in(request, request.param, tools.all()) as codemode:
        notebook = Notebook(codemode, tools)
        await notebook.value("")  # Now, so that the engine's folders are not those of the first test.
        yield notebook
