import json
import os
import subprocess

import deno
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tools.helpers import github_tools
from toolkit.tools.declarations import declarations, signatures
from toolkit.tools.function import tool_from_function
from toolkit.tools.tool import Tool

STRING, NUMBER = {"type": "string"}, {"type": "number"}


def tool(name, schema=None, **more):
    return Tool(name=name, input_schema=schema or {"type": "object"}, handler=print, **more)


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.fixture
def check(tmp_path):
    """Type-checks the declarations, with statements that must pass and statements that must not."""

    def run(tools, right=(), wrong=()):
        lines = [
            declarations(tools),
            *(f"{each};" for each in right),
            *(f"// @ts-expect-error\n{each};" for each in wrong),
        ]
        (tmp_path / "calls.ts").write_text("\n".join([*lines, "export {};"]))
        environment = os.environ | {"DENO_DIR": str(tmp_path / "cache"), "NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1"}
        command = [deno.find_deno_bin(), "check", "--no-config", "--no-remote", "calls.ts"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:4000]

    return run


def example(schema):
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if (variants := schema.get("oneOf") or schema.get("anyOf")) and "properties" not in schema:
        return example({"type": schema.get("type"), **variants[0]})
    kind = schema.get("type")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {key: example(each) for key, each in schema.get("properties", {}).items()}
    if kind == "array":
        return [example(schema.get("items", {}))]
    return {"string": "a", "number": 1.5, "integer": 1, "boolean": True}.get(kind)


def test_all_github_tools_accept_right_calls_and_reject_wrong_ones(check):
    listed, right, wrong = github_tools(), [], []
    for each in listed:
        schema = each["inputSchema"]
        whole, required = example(schema), schema.get("required", [])
        good = [whole, {key: whole[key] for key in required}]
        bad = [whole | {"no_such_parameter": 1}, *({k: v for k, v in whole.items() if k != key} for key in required)]
        for key, parameter in schema.get("properties", {}).items():
            if parameter.get("type") in ("string", "number", "integer", "boolean", "array"):
                bad.append(whole | {key: {"wrong": 1}})
            if "enum" in parameter:
                bad.append(whole | {key: "not one of them"})
        right += [f"tools.{each['name']}({json.dumps(call)})" for call in good]
        wrong += [f"tools.{each['name']}({json.dumps(call)})" for call in bad]
    assert (len(listed), len(wrong) > 1000) == (117, True)
    check([tool(each["name"], each["inputSchema"], description=each["description"]) for each in listed], right, wrong)


def test_schemas_that_trip_generators(check):
    def node(reference):
        return taking(value=NUMBER, next={"$ref": reference})

    def total(values: list[int], scale: float | None = None) -> dict[str, int]: ...

    names = ["get-user", "get_user", "get.user", "3d", "delete", "then", "__proto__", "検索", "new", 'a"\\\n\u2028']
    variants = [
        taking(kind={"const": f"k{n}"}, **{f"f{n}": STRING}) | {"required": ["kind", f"f{n}"]} for n in range(14)
    ]
    tools = [
        *(tool(name, taking(which={"const": number})) for number, name in enumerate(names)),
        tool("root", node("#")),
        tool("defs", taking(root={"$ref": "#/$defs/N"}) | {"$defs": {"N": node("#/$defs/N")}}),
        tool("Defs", taking(root={"$ref": "#/$defs/N"}) | {"$defs": {"N": STRING}}),
        tool("property", taking(root=node("#/properties/root"))),
        tool("escaped", taking(a={"$ref": "#/$defs/a~1b%20c"}) | {"$defs": {"a/b c": NUMBER}}),
        tool("bad", taking(odd={"$ref": "#/$defs/%ZZ"}, far={"$ref": "https://example.com/s"}, fine=STRING)),
        tool("loop", taking(a={"anyOf": [{"$ref": "#/properties/b"}, STRING]}, b={"$ref": "#/properties/a"})),
        tool("either", taking(id=NUMBER, name=STRING) | {"oneOf": [{"required": ["id"]}, {"required": ["name"]}]}),
        tool("mixed", taking(xs={"type": "array", "items": {"anyOf": [STRING, NUMBER]}})),
        tool("maybe", taking(o=taking(a=STRING) | {"type": ["null", "object"]}, s=STRING | {"nullable": True})),
        tool("tagged", taking(v={"type": "object", "oneOf": variants})),
        tool("pair", taking(p={"type": "array", "prefixItems": [STRING, NUMBER], "minItems": 2, "maxItems": 2})),
        tool("map", taking(m={"type": "object", "additionalProperties": NUMBER})),
        tool("globs", taking(p=STRING | {"description": "*/ x"}), description="lib/**/*.py\n@ts-expect-error"),
        tool_from_function(total),
    ]
    text = declarations(tools)
    for expected in (
        "(string | number)[]",
        "odd?: unknown",
        "next?: Defs_N",
        "next?: Root_Root",
        "next?: Property_root",
    ):
        assert expected in text
    right = [
        *(f"tools[{json.dumps(name)}]({{which: {number}}})" for number, name in enumerate(names)),
        *(f"tools.tagged({{v: {{kind: 'k{n}', f{n}: ''}}}})" for n in range(14)),
        "tools.root({next: {next: {value: 1}}})",
        "tools.defs({root: {next: {value: 1}}}); tools.Defs({root: ''})",
        "tools.bad({odd: [1], far: 1, fine: ''})",
        "tools.either({id: 1}); tools.either({name: ''})",
        "tools.mixed({xs: [1, '']}); tools.maybe({o: null, s: null}); tools.maybe()",
        "tools.pair({p: ['', 1]}); tools.map({m: {a: 1}})",
        "(await tools.total({values: [1], scale: null})).structuredContent.sum.toFixed()",
        "JSON.parse((await tools.globs()).content[0].text)",
    ]
    wrong = [
        *(f"tools[{json.dumps(name)}]({{which: {number + 1}}})" for number, name in enumerate(names)),
        "tools.root({next: {next: {value: ''}}})",
        "tools.defs({root: {next: {next: {value: ''}}}})",
        "tools.property({root: {next: {next: {value: ''}}}})",
        "tools.escaped({a: ''})",
        "tools.bad({fine: 1})",
        "tools.either({})",
        "tools.either({id: ''})",
        "tools.mixed({xs: ''})",
        "tools.maybe({o: {a: 1}})",
        "tools.tagged({v: {kind: 'k13', f0: ''}})",
        "tools.pair({p: [1, '']})",
        "tools.map({m: {a: ''}})",
        "tools.total()",
        "(await tools.total({values: []})).structuredContent.sum.length",
    ]
    check(tools, right, wrong)


def test_generated_schemas_always_compile(check):
    keys = st.sampled_from(["a", "b", "a-b", "new", "0", ""])
    junk = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just([]) | st.just({})
    kinds = st.sampled_from(["string", "integer", "object", "array", "null", "odd"])
    references = st.sampled_from(["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/anyOf/0", "#/items", "#/%"])

    def schemas(inner):
        fields = {
            **dict.fromkeys(["properties", "$defs", "patternProperties"], st.dictionaries(keys, inner, max_size=2)),
            **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], st.lists(inner, max_size=2)),
            **dict.fromkeys(["items", "additionalProperties"], inner),
            **dict.fromkeys(["const", "default", "description", "minItems"], junk),
            "type": kinds | st.lists(kinds, max_size=3),
            "required": st.lists(keys, max_size=2),
            "enum": st.lists(junk, max_size=3),
        }
        entries = st.one_of([st.tuples(st.just(key), value | junk) for key, value in fields.items()])
        return st.lists(entries, max_size=4).map(dict)

    leaves = st.builds(lambda target: {"$ref": target}, references) | st.builds(lambda kind: {"type": kind}, kinds)
    tools = []

    @settings(max_examples=200, suppress_health_check=["too_slow"])
    @given(schemas(schemas(leaves) | leaves), st.text(max_size=20))
    def collect(schema, description):
        tools.append(tool(f"t{len(tools)}", schema, output_schema=schema, description=description))

    collect()
    check(tools)


def test_size_grows_with_the_schema_however_it_nests():
    doubling = {f"d{n}": taking(a={"$ref": f"#/$defs/d{n + 1}"}, b={"$ref": f"#/$defs/d{n + 1}"}) for n in range(2000)}
    assert len(signatures([tool("t", {"$ref": "#/$defs/d0", "$defs": doubling})])) < 200_000
    deep = STRING
    for _ in range(5000):
        deep = taking(a=deep)
    assert "unknown" in signatures([tool("t", deep)])
