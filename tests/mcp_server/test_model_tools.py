import json

import mcp_types as types

from tests.mcp_server.helpers import PNG, call, data, local_client
from tests.tools.helpers import configure, rules, scripted, serving


async def test_a_background_cell_is_polled_and_cancelled(tmp_path):
    async with local_client(tmp_path) as client:
        started = await call(client, "execute", script="await tools.sleep({ms: 600000})", wait=False, timeoutMs=None)
        session = {"sessionId": started["sessionId"]}
        assert started == await call(client, "result", **session) == {"result": "pending", **session}
        assert (await call(client, "execute", script="1", **session))["error"]["code"] == "busy"
        assert (await call(client, "cancel", **session))["result"] == "success"
        assert (await call(client, "result", **session))["error"]["code"] == "cancellation"
        assert (await call(client, "execute", script="for (;;);", timeoutMs=50.0))["error"]["code"] == "timeout"


async def test_wrong_arguments_are_explained(tmp_path):
    cases = [
        ({}, "'script' is missing"),
        ({"code": "1"}, "It takes: script"),
        ({"script": 1}, "`script` should be a string"),
        ({"script": "1", "wait": "no"}, "`wait` should be a boolean"),
        ({"script": "1", "timeoutMs": True}, "an integer from 1"),
        ({"script": "1", "timeoutMs": 0}, "an integer from 1"),
        ({"script": "1", "timeoutMs": 1.5}, "an integer from 1"),
    ]
    async with local_client(tmp_path) as client:
        for arguments, expected in cases:
            assert expected in (await call(client, "execute", **arguments))["error"]["message"]
        assert (await client.call_tool("nothing", {})).is_error
        assert "`allow`" in (await call(client, "execute", script="await tools.bash({})"))["error"]["message"]
        assert await data(client, r'"\ud83d é"') == "\ud83d é"


async def test_every_odd_name_reaches_exactly_its_tool(tmp_path):
    names = ["get-user", "get_user", "get.user", "3d", "delete", "then", "__proto__", "検索"]
    configure(servers={"s": serving(tmp_path, names)})
    async with local_client(tmp_path) as client:
        script = f"Promise.all({json.dumps(names)}.map(async n => (await tools['s_' + n]()).content[0].text))"
        assert await data(client, f"await {script}") == names

    from toolkit import CodeMode, Tool

    async with CodeMode(tools=[Tool(name=n, handler=lambda _, n=n: n) for n in names], isolation="process") as codemode:
        assert (await codemode.execute("await " + script.replace("'s_' + n", "n"))).data == names


async def test_typos_are_catchable_and_a_broken_schema_costs_only_its_parameter(tmp_path):
    schema = {"type": "object", "properties": {"query": {"type": "string"}, "odd": {"$ref": "#/$defs/%ZZ"}}}
    configure(servers={"s": serving(tmp_path, [{"name": "find", "inputSchema": schema}, "other"])})
    async with local_client(tmp_path) as client:
        caught = await data(
            client,
            """const why = call => call.then(() => "accepted", error => `${error.name} ${error.message}`);
            [await why(tools.s_find({qurey: "a"})), await why(tools.raed({})), await why(tools.s_find({odd: 1}))]""",
        )
        assert all(word in caught[0] for word in ("CodeModeToolError", "s_find", "'query'"))
        assert all(word in caught[1] for word in ("CodeModeToolError", "'raed'", "'read'"))
        assert caught[2] == "accepted"
        assert "{ query?: string; odd?: unknown }" in (await client.list_tools()).tools[0].description


async def test_large_results_arrive_whole_or_fail(tmp_path):
    (tmp_path / "big.json").write_text(json.dumps(list(range(12_000)), indent=1))
    (tmp_path / "hay.txt").write_text("needle\n" * 700)
    configure(servers={"s": scripted()})
    async with local_client(tmp_path) as client:
        assert await data(client, "JSON.parse((await tools.read({path: 'big.json'})).content[0].text).length") == 12_000
        found = "JSON.stringify(await tools.grep({pattern: 'needle'})).split('hay.txt').length - 1"
        assert await data(client, found) == 700
        big = "(await tools.s_big({text: 'x', times: %d})).content[0].text"
        assert await data(client, big % 3_000_000) == "x" * 3_000_000
        assert "8 MiB" in (await call(client, "execute", script=big % 9_000_000))["error"]["message"]


async def test_images(tmp_path):
    def block(content, kind="image/png"):
        return json.dumps({"type": "image", "data": content, "mimeType": kind})

    async with local_client(tmp_path) as client:
        reply = await client.call_tool(
            "codemode_execute", {"script": f"({{shots: [{block(PNG, 'image/jpg')}], n: 1}})"}
        )
        assert reply.content[1:] == [types.ImageContent(data=PNG, mime_type="image/png")]
        in_place = {"type": "image", "mimeType": "image/png", "attachment": 1}
        assert json.loads(reply.content[0].text)["data"] == {"shots": [in_place], "n": 1}
        for bad in ("not base64!", "aGVsbG8=", "é"):
            result = await call(client, "execute", script=f"[1, {block(bad)}]")
            assert (result["error"]["code"], "data[1]" in result["error"]["message"]) == ("serialization", True)
        assert await data(client, "$_[1].data", sessionId=result["sessionId"]) == "é"
        drawing = block("PHN2Zy8+", "image/svg+xml")
        assert await data(client, f"({drawing})", sessionId="") == json.loads(drawing)
        configure(max_result_bytes=600)
        assert "$_" in (await data(client, f"({block(PNG * 20)})"))["abridged"]


async def test_a_direct_tool_hands_the_client_nothing_broken(tmp_path):
    async def relayed(*blocks):
        return await client.call_tool("s_echo", {"reply": {"result": {"content": list(blocks)}}})

    configure(servers={"s": scripted()}, tools=rules(s_echo="direct-only"))
    image = {"type": "image", "data": PNG, "mimeType": "image/png"}
    async with local_client(tmp_path) as client:
        sound, broken = (await relayed(image, image | {"data": "!"})).content
        assert (sound.data, broken.text) == (PNG, "An image was left out: its `data` is not valid base64")
        reply = await relayed({"type": "unheard of"})
        assert (reply.is_error, reply.content[0].text) == (True, "s_echo ran, but its result is not valid MCP.")


async def test_exposure_holds_at_each_call_and_settings_change_under_a_live_session(tmp_path):
    servers = {"s": scripted()}
    configure(servers=servers)
    async with local_client(tmp_path) as client:
        first = await call(client, "execute", script="const saved = tools.s_echo; await saved(); 1")
        session = {"sessionId": first["sessionId"]}
        assert "codemode-only" in (await client.call_tool("s_echo", {})).content[0].text
        nested = await call(client, "execute", script="await tools.codemode_execute({script: '1'})", **session)
        assert "direct-only" in nested["error"]["message"]

        configure(servers=servers, tools=rules(s_echo="direct-only"))
        assert "direct-only" in (await call(client, "execute", script="await saved()", **session))["error"]["message"]
        assert (await client.call_tool("s_echo", {"a": 1})).structured_content == {"a": 1}
        assert "s_echo" not in (await client.call_tool("codemode_search", {"query": "s_echo"})).content[0].text

        configure(servers=servers, tools=rules(**{"s_[": "direct-only"}))
        assert "tools[0].pattern" in (await call(client, "execute", script="1", **session))["error"]["message"]
        assert (await client.call_tool("s_echo", {})).is_error

        configure(servers=servers, max_sessions=1)
        assert await data(client, "(await saved()).content[0].text", **session) == "echo"
        refusal = (await call(client, "execute", script="1"))["error"]
        assert (refusal["code"], refusal["message"].endswith(first["sessionId"])) == ("capacity", True)


async def test_bindings_outlive_a_crashed_server(tmp_path):
    configure(servers={"s": scripted()})
    async with local_client(tmp_path) as client:
        crashed = await call(client, "execute", script="const kept = 7; await tools.s_crash()")
        assert "MCP server 's'" in crashed["error"]["message"]
        assert await data(client, "await tools.s_echo(); kept", sessionId=crashed["sessionId"]) == 7


async def test_the_description_and_annotations_tell_the_truth(tmp_path):
    async def execute():
        return (await client.list_tools()).tools[0]

    (tmp_path / "toolkit.toml").write_text("")
    async with local_client(tmp_path) as client:
        offered = await execute()
        assert (offered.annotations.read_only_hint, offered.annotations.destructive_hint) == (True, False)
        assert all(
            words in offered.description[:2000] for words in ("not in a container", "is not trusted", "read({path")
        )
        for settings, destructive in [
            ({"allow": ["bash"]}, True),
            ({"allow": ["bash"], "tools": rules(bash="direct-only")}, False),
            ({"servers": {"s": scripted()}}, True),
            ({"servers": {"s": scripted() | {"read_only": True}}}, False),
            ({"servers": {"s": {"command": "no-such-program"}}}, True),
        ]:
            configure(**settings)
            assert (await execute()).annotations.destructive_hint is destructive


async def test_a_thousand_tools_on_ten_servers(tmp_path):
    names = [f"{verb}_thing_{number}" for verb in ("get", "list", "put", "drop") for number in range(25)]
    servers = {f"server{number}": serving(tmp_path, names) for number in range(10)}
    listings = []
    for order in (servers, dict(reversed(servers.items()))):
        configure(servers=order)
        async with local_client(tmp_path) as client:
            listings.append((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True))
            found = (await client.call_tool("codemode_search", {"query": "server7_put_thing_1"})).content[0].text
            assert (found.count("Promise<"), "server7_put_thing_1(" in found) == (1, True)
            found = (await client.call_tool("codemode_search", {"query": "drop things", "limit": 2})).content[0].text
            assert (found.count("Promise<"), "Also matching" in found) == (2, True)
    assert listings[0] == listings[1]
    assert len(listings[0]) < 4000
    assert all(f"{name}_* (100)" in listings[0] for name in servers)
