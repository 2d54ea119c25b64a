import json

import pytest

from tests.tools.helpers import github_tools
from toolkit.server.description import describe
from toolkit.server.model_definitions import definitions
from toolkit.tools.declarations import declarations
from toolkit.tools.tool import Tool


def list_size(description, tools):
    return len(json.dumps({"tools": definitions(description, tools)}))


def test_declarations_that_fit_follow_an_opening_that_is_enough_alone():
    tools = [Tool(name=f"s_tool{n:02}", description="Does things. " * 10, handler=print) for n in range(30)]
    description = describe(tools, "docker", {"s": "", "late": "starting"})
    assert description.endswith(declarations(tools))
    for needed in ("await tools.", "sessionId", "codemode_search", "tool29", "late_* (starting)"):
        assert needed in description[:2000]


def test_the_github_tools():
    tools = [
        Tool(name=f"github_{t['name']}", description=t["description"], input_schema=t["inputSchema"], handler=print)
        for t in github_tools()
    ]
    description = describe(tools, "docker", {"github": ""})
    assert "github_* (117) about" in description
    assert list_size(description, tools) < 4000


@pytest.mark.parametrize("servers", [0, 1, 50, 5000])
@pytest.mark.parametrize("stem", ["tool", "検索" * 40])
def test_the_list_is_small_with_five_thousand_tools(servers, stem):
    tools = [Tool(name=f"s{n % (servers or 1)}_{stem}{n}", handler=print) for n in range(5000)]
    description = describe(tools, "process", {f"s{n}": "" for n in range(servers)}, ["警告" * 500] * 3)
    assert len(description) < 2000
    assert list_size(description, tools) < 4000
