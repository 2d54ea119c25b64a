"""Which landings the operator is asked about."""

import pytest

from toolkit.agents.consent import Question, require_workflow_consent
from toolkit.agents.role_config import load_role_config
from toolkit.errors import ToolkitError
from toolkit.streams.stream import Stream


def test_what_pi_runs_on_the_host_and_what_a_prompt_links_to_are_asked_about(repo):
    review = repo.root / ".codeless/prompts/review.md"
    review.unlink()
    review.symlink_to("../../docs/review.md")
    repo.commit({"docs/review.md": "review $1", "tools/pi/models.ts": "", "vendor/package/index.ts": ""})
    repo.configure(piExtensions=["tools/pi/models.ts", "./vendor/package", "builtin:mcp"])
    worktree, stream = repo.create(), Stream.find("a", repo.root)

    def is_asked_about(path):
        base = repo.head("stream/a")
        try:
            require_workflow_consent(stream, None, base, repo.commit({path: "changed\n"}, worktree))
        except Question as question:
            return path in question.fields["text"]
        return False

    asked = ["docs/review.md", "tools/pi/models.ts", "tools/pi/imported.ts", "vendor/package/lib/more.ts"]
    assert list(filter(is_asked_about, [*asked, "docs/other.md", "tools/build.sh", "vendor/other.ts"])) == asked


def test_a_contained_stream_takes_no_extension_that_any_file_could_change(contained):
    contained.commit({"models.ts": ""})
    contained.configure(piExtensions=["models.ts"])
    contained.create()
    with pytest.raises(ToolkitError, match="a folder of its own"):
        load_role_config(Stream.find("a", contained.root))
