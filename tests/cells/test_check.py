import asyncio
import json

import pytest
from pydantic import BaseModel

from tests.support import run
from toolkit.codemode import checker
from toolkit.server.model_tools import ModelTools

ENDLESS = """
type Digit = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9;
type Many<P extends string> = `${P}${Digit}${Digit}${Digit}${Digit}`;
""" + "".join(f"const v{n}: Many<`{n}${{0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8}}`> = '{n}00000';\n" for n in range(400))


class User(BaseModel):
    name: str
    age: int


async def import_user(id: int) -> User:
    return User(name="Ada", age=id)


async def errors(notebook, script):
    """The lines of the check's report, without its heading."""
    result = await notebook.codemode.check(script, session_id=notebook.id)
    assert not result.error or result.error.code == "script", result
    return [line for line in result.error.message.split("\n")[1:] if line[0] != " "] if result.error else []


def places(lines):
    return [line.split(" at cell:")[1].split(".")[0] for line in lines]


async def test_mistakes_stop_the_cell_before_any_call(start, kind):
    notebook = await start(kind, [import_user])
    await notebook.value("const user = (await tools.import_user({id: 1})).structuredContent")
    lines = [
        "```ts",
        "await tools.echo({}); const user2 = 1;",
        '"😀"; await tools.import_usr({id: 1});',
        'await tools.import_user({id: "1"});',
        "user.nmae; setTimeout(() => {}); Deno.cwd()",
        "```",
    ]
    message = await notebook.error("\r\n".join(lines), check=True)
    assert places(message.split("\n")[1:]) == ["3:19", "4:26", "5:6", "5:12", "5:39"]
    assert "Did you mean 'import_user'" in message
    assert "tools.sleep" in message
    assert notebook.tools.log == []
    assert (await notebook.run("user.age + 1", check=True)).data == 2


async def test_what_cells_allow_is_no_error(start):
    notebook = await start()
    await notebook.value("let x = 1; const word = 'a'; interface Row { id: number }; const wrong: string = 5")
    await notebook.value("namespace Maths { export const two = 2 }; enum Colour { Red }; class Box<T> { item?: T }")
    await notebook.value("globalThis['not a name'] = 1; globalThis.class = 2; loose = 3")
    script = """#!/usr/bin/env deno
        const x = x + 1, before = word.length;
        const word = 5;
        const row: Row = {id: Maths.two + Colour.Red + loose}, box: Box<Row> = new Box();
        namespace Own { export type Id = number }
        declare const ambient: Own.Id;
        function twice(n) { return n * 2 }
        const counts = {}, data = JSON.parse('{"a": [1]}');
        counts.a = 1; counts["b"] = 2;
        Object.entries(data).sort((a, b) => b[1] - a[1]);
        [...new Set(data.a)].map((n) => n.toFixed()); Array.from(data.a).map((n) => n * 2);
        await new Promise((done) => done());
        try { await tools.fail() } catch (error) { console.log(error.message, error instanceof CodeModeToolError) }
        const kind: "import" = "import", url = new URL("a:b?c=1"), bytes = new TextEncoder().encode(Deno.version.deno);
        if (x) return (await tools.text({size: twice(x)})).content[0].text;
        structuredClone([before, word]) // the end"""
    result = await notebook.run(script, check=True)
    assert result.data == "xxxx", result.error
    assert await errors(notebook, "const package = {a: 1}; with (package) a") == []
    assert places(await errors(notebook, "tools.text({size: 1}).content")) == ["1:23"]


async def test_only_declarations_that_ran_count(start):
    notebook = await start()
    await notebook.value("const old = 'text', kept = 'text'")
    await notebook.error("const fresh = [1]; null.x")
    await notebook.error("type Id = number; const old = 1; await tools.fail(); const never = 1")
    await notebook.error("const kept = {{")
    await notebook.error("const kept: number = 'no'", check=True)
    found = await errors(notebook, "old.toFixed() as Id; kept.trim();\nnever;\nfresh.trim();\nkept.toFixed();\nold = 2")
    assert places(found) == ["2:1", "3:7", "4:6", "5:1"]


async def test_bindings_without_their_cell_are_untyped(start):
    notebook = await start()
    await notebook.value("interface Row { id: number }; const rows: Row[] = []")
    await notebook.codemode.checkpoint(notebook.id)
    for _ in range(101):
        await notebook.value("1")
    script = "const row: Row = rows.anything;\nmissing"
    assert places(await errors(notebook, script)) == ["2:1"]
    notebook.id = (await notebook.codemode.restore(notebook.id)).session_id
    assert places(await errors(notebook, script)) == ["2:1"]


async def test_a_hundred_earlier_cells_keep_their_types(start):
    notebook = await start()
    for number in range(100):
        await notebook.value(f"const v{number} = {f'v{number - 1} + 1' if number else 0}")
    assert places(await errors(notebook, "v99.trim()")) == ["1:5"]


async def test_no_import_or_reference_reaches_a_file(start, tmp_path):
    secret = tmp_path / "secret.ts"
    secret.write_text('export type Key = "hunter2"; declare global { const leaked: "hunter2" }')
    notebook = await start()
    for script in (
        f'const a: import("{secret}").Key = 1',
        f'const a: \\u0069mport("{secret}").Key = 1',
        f'import type {{ Key }} from "{secret}"; const a: Key = 1',
        f'const a: 1 = await import("{secret}")',
        f'/// <reference path="{secret}" />\nconst a: 1 = leaked',
        f'export type {{ Key }} from "{secret}"; const a: 1 = leaked',
    ):
        result = await notebook.codemode.check(script)
        assert result.error.code == "script"
        assert " at cell:" in result.error.message
        assert "hunter2" not in result.error.message
    assert notebook.codemode.sessions() == []


async def test_imports_are_blocked_even_undisguised(start, tmp_path):
    secret = tmp_path / "secret.ts"
    secret.write_text('export type Key = "hunter2"')
    worker = await (await start()).codemode._services.checker._started()
    answer = await worker.ask(checker.wire.QUERY, f'const a: import("{secret}").Key = 1'.encode())
    assert "Blocked by null entry" in answer["output"]
    assert "hunter2" not in answer["output"]


async def test_a_check_that_explodes_harms_nothing(start, monkeypatch):
    notebook = await start()
    await notebook.value("const n = 1")
    with monkeypatch.context() as patch:
        patch.setattr(checker, "CHECK_SECONDS", 0.5)
        assert "ran out of time or memory" in await notebook.error(ENDLESS, check=True)
    assert "nested too deeply" in await notebook.error("[" * 50_000 + "]" * 50_000, check=True)
    assert (await notebook.run("n", check=True)).data == 1


async def test_the_container_is_locked_down_and_goes_with_a_cancelled_check(start, docker_client):
    notebook = await start("docker")
    sandbox = (await notebook.codemode._services.checker._started()).sandbox
    limits = await sandbox.limits()
    assert (limits["network"], limits["root filesystem"], limits["user"]) == ("none", "read-only", "65534:65534")
    container = docker_client.containers.get(sandbox._id)
    await notebook.run(ENDLESS, check=True, wait=False)
    while "cell.ts" not in str(await asyncio.to_thread(container.top)):
        await asyncio.sleep(0.05)
    await notebook.codemode.cancel(notebook.id)
    while docker_client.api.containers(all=True, filters={"id": container.id}):
        await asyncio.sleep(0.05)
    assert (await notebook.codemode.result(notebook.id)).error.code == "cancellation"


@pytest.mark.parametrize(("check", "outcome"), [(True, "failed"), (False, "success")])
async def test_a_model_can_ask_for_it(start, check, outcome):
    codemode = (await start()).codemode
    arguments = {"script": "const n: string = 1", "check": check}
    reply = await ModelTools(codemode, codemode.tools).call("codemode_execute", arguments)
    assert json.loads(reply.content[0]["text"])["result"] == outcome


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")

    def toolkit(*arguments):
        return run("toolkit", *arguments, cwd=tmp_path)

    try:
        assert toolkit("exec", "--name", "work", "--check", "const n = 2; n").stdout == "2\n"
        failed = toolkit("check", "--name", "work", "n.trim()")
        assert failed.returncode == 1
        assert "at cell:1:3" in failed.stderr
        assert toolkit("exec", "--check", "const n: string = 1").returncode == 1
        toolkit("stop")
        passed = toolkit("check", "--name", "work", "--json", "n + 1")
        assert json.loads(passed.stdout) == {"result": "success", "sessionId": ""}
    finally:
        toolkit("stop")
