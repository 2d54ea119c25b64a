import pytest

from toolkit.errors import ToolError, ToolkitError
from toolkit.settings.model import Rule
from toolkit.tools.exposure import exposure_by_rules
from toolkit.tools.function import tool_from_function
from toolkit.tools.registry import Registry
from toolkit.tools.tool import Tool


def tool(name, **schema):
    return Tool(name=name, input_schema={"type": "object", **schema}, handler=lambda arguments: name)


async def test_the_last_matching_rule_wins_at_each_call():
    registry, tools = Registry(), list(map(tool, ["read", "bash", "browser_open", "Browser_open"]))
    written = {"*": "codemode-only", "bash": "direct-and-codemode", "browser_*": "direct-only"}
    registry.replace(tools, exposure_by_rules([Rule(pattern=k, exposure=v) for k, v in written.items()], None))
    assert (list(registry.in_cells), list(registry.direct)) == (
        ["read", "bash", "Browser_open"],
        ["bash", "browser_open"],
    )
    with pytest.raises(ToolError, match="direct-only"):
        await registry.call("browser_open", {})
    with pytest.raises(ToolError, match="codemode-only"):
        await registry.call("read", {}, direct=True)
    with pytest.raises(ToolError, match="direct-only"):
        await registry.call("codemode_execute", {})
    registry.replace(tools, exposure_by_rules([], None))
    with pytest.raises(ToolError, match="no tool named 'bash'"):
        await registry.call("bash", {})


@pytest.mark.parametrize("names", [["a", "a"], ["codemode_search"]])
def test_a_name_cannot_be_taken_twice(names):
    with pytest.raises(ToolkitError, match="Two tools are named"):
        Registry(map(tool, names))


async def test_typos_name_the_tool_and_the_near_match():
    registry = Registry([tool("read"), tool("find", properties={"query": {}}, required=["query"])])
    with pytest.raises(ToolError, match=r"'raed'.*'read'"):
        await registry.call("raed", {})
    with pytest.raises(ToolError, match=r"find.*'qurey'.*'query'"):
        await registry.call("find", {"qurey": "a"})
    with pytest.raises(ToolError, match="'query' is missing"):
        await registry.call("find", {})
    assert (await registry.call("find", {"query": "a", "extra": 1})).content[0]["text"] == "find"


async def test_a_function_validates_its_input_without_echoing_it():
    def add(a: int, json: int = 2) -> int:
        return a + json

    registry = Registry([tool_from_function(add)])
    assert (await registry.call("add", {"a": 1})).structured_content == 3
    with pytest.raises(ToolError, match="Invalid input for add: a:") as raised:
        await registry.call("add", {"a": "s3cret"})
    assert "s3cret" not in str(raised.value)
