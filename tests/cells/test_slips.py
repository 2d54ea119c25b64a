"""The slips that models commonly make: each works as it was meant, or fails and says what to write."""

from toolkit import Tool

MEANT = [
    ("const a = 1, b = 2\n{a, b}", {"a": 1, "b": 2}),
    ("const c: number = 3;\n{ c };", {"c": 3}),
    ("enum E {A}\n{ a, c }", {"a": 1, "c": 3}),
    ("{ a + b }", None),
    ("async (tools) => (await tools.echo({n: 1})).structuredContent", {"n": 1}),
    ("async tools => 'echo' in tools", True),
    ("async ({ tools }: any) => { return 'echo' in tools }", True),
    ("(n = 4) => n", 4),
    ("const p = Promise.resolve(); p.content = 5; p.content", 5),
]
EXPLAINED = [
    ("tools.echo({}).structuredContent ?? []", "Use await first"),
    ("const {content} = tools.echo({})", "Use await first"),
    ("await echo({})", "tools.echo({...})"),
    ("await tools.git.log({})", "tools.git_log({...})"),
    ("await git.log({})", "tools.git_log({...})"),
    ("await tools.get-user({})", 'tools["get-user"]({...})'),
    ("const n: number = 1\n{n, m: 2}", "return {...}"),
    ("print(1)", "console.log"),
    ("```ts\n1\n```\nDone", "outside the fence"),
]


async def test_slips(start):
    notebook = await start(more_tools=[Tool(name=name, handler=dict) for name in ("git_log", "get-user")])
    assert "started a new Session" in await notebook.error("rows.length")
    assert "new Session" not in await notebook.error("rows.length")
    assert [(cell, await notebook.value(cell)) for cell, _ in MEANT] == MEANT
    for cell, advice in EXPLAINED:
        assert advice in await notebook.error(cell), cell
