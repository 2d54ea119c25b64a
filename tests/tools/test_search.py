import pytest

from tests.tools.helpers import github_tools
from toolkit.tools.search import SearchIndex
from toolkit.tools.tool import Tool


def names(index, query):
    return [tool.name for tool in index.search(query)]


@pytest.fixture(scope="module")
def github():
    return SearchIndex(
        Tool(name=f"github_{t['name']}", description=t["description"], input_schema=t["inputSchema"], handler=print)
        for t in github_tools()
    )


def test_every_name_ranks_first_with_or_without_its_server(github):
    for name in names(github, ""):
        assert names(github, name)[0] == name
        assert names(github, f"tools.{name}")[0] == name
        assert names(github, name.removeprefix("github_"))[0] == name


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("merge a pull request", "merge_pull_request"),
        ("listing branches", "list_branches"),
        ("find repositories", "search_repositories"),
        ("job logs of a failed workflow", "get_job_logs"),
        ("contents of a file", "get_file_contents"),
    ],
)
def test_words(github, query, expected):
    assert f"github_{expected}" in names(github, query)[:5]


def test_odd_names_and_queries():
    odd = ["get-user", "get_user", "get.user", "3d", "__proto__", "検索する", "getUserName", "the", "+"]
    index = SearchIndex(Tool(name=name, handler=print) for name in odd)
    assert [names(index, name)[0] for name in odd] == odd
    assert names(index, "検索") == ["検索する"]
    assert names(index, "user name")[0] == "getUserName"
    assert names(index, "zebra (") == []
    assert [tool.name for tool in index.named("3d, get.user")] == ["3d", "get.user"]
