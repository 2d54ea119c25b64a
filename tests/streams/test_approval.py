import hashlib
import json
import os
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.streams.repo import proposal, write
from tests.support import run
from toolkit.errors import ToolkitError
from toolkit.streams.approval import approve
from toolkit.streams.changes import require_active
from toolkit.streams.journal import Journal
from toolkit.streams.proposal import PLACEHOLDER, parse_proposal
from toolkit.streams.stream import Stream

DIGEST = hashlib.sha256(proposal().encode()).hexdigest()


@pytest.fixture
def repo(repo):
    write(repo.create().parent.parent / "stream/a/change.md", proposal())
    return repo


def refusal(repo):
    return repo.refused("approve", "a-planner", cwd=repo.worktree())


def test_approval_writes_the_change_and_one_journal_entry(repo):
    path = repo.documents() / "changes/001.md"
    assert repo.approve() == repo.approve() == {"number": "001", "changePath": str(path), "title": "Add a file"}
    assert path.read_text() == proposal()
    entry = f"## {date.today()} — Change approved\n\nApproved `changes/001.md` — “Add a file” (`sha256:{DIGEST}`).\n"
    assert repo.journal().count(entry) == 1


@pytest.mark.parametrize("missing", ["changes/001.md", "planner.md"])
def test_a_retry_completes_a_missing_step(repo, missing):
    first = repo.approve()
    (repo.documents() / missing).unlink()
    write(repo.documents() / "change.md", proposal("Another"))
    assert "001.md" in refusal(repo)
    assert repo.approve() == first and repo.journal().count(DIGEST) == 1
    assert Path(first["changePath"]).read_text() == proposal()


def test_one_change_is_active_until_it_is_abandoned_or_lands(repo):
    repo.approve()
    write(repo.documents() / "change.md", proposal("Second"))
    assert "already has an active change" in refusal(repo)
    repo.ok("abandon", "a", "-m", "Abandoned `changes/002.md`.")
    assert "no active change" in repo.refused("abandon", "a")
    assert repo.approve(title="Second")["number"] == "002" and (repo.documents() / "changes/001.md").exists()
    assert repo.status()["change"]["number"] == "002"
    repo.commit({"x": ""}, repo.worktree())
    repo.ok("land", "a")
    assert "already landed" in refusal(repo)
    assert repo.approve(title="Third")["number"] == "003"


def test_deleting_the_journals_ending_does_not_revive_a_change(repo):
    repo.approve()
    before = repo.journal()
    repo.ok("abandon", "a")
    write(repo.documents() / "planner.md", before)
    assert repo.status()["change"] is None


def test_only_the_intact_active_change_may_be_worked_on(repo):
    stream = Stream.find("a", repo.root)
    with pytest.raises(ToolkitError, match="no active"):
        require_active(stream)
    with pytest.raises(ToolkitError, match="changed after it was confirmed"):
        approve(stream, "0" * 64)
    change = approve(stream, DIGEST)
    assert require_active(stream, change.path) == change
    with pytest.raises(ToolkitError, match="not the active change"):
        require_active(stream, change.path.with_name("002.md"))
    change.path.write_text(proposal() + "and more")
    with pytest.raises(ToolkitError, match="changed since it was approved"):
        require_active(stream)


def test_the_baseline_must_be_clean_and_current(repo):
    assert "not the worktree" in repo.refused("approve", "a-planner")
    assert "not a planner session" in repo.refused("approve", "a", cwd=repo.worktree())
    repo.commit({"later.txt": ""})
    assert "behind main" in refusal(repo)
    write(repo.worktree() / "x", "")
    assert "uncommitted" in refusal(repo)
    repo.commit({}, repo.worktree())
    assert "commits that are not in main" in refusal(repo)
    assert not any((repo.documents() / "changes").iterdir())


def test_numbers_end_at_999(repo):
    journal = Journal(repo.documents() / "planner.md")
    journal.record_approval(999, "Last", DIGEST)
    journal.record_abandonment(999, "")
    assert "999" in refusal(repo)


def test_a_bom_and_crlf_give_the_clean_result(repo):
    def as_windows_saves(name):
        path = repo.documents() / name
        path.write_bytes(("\ufeff" + path.read_text(encoding="utf-8-sig")).replace("\n", "\r\n").encode())

    for _ in range(2):
        as_windows_saves("change.md"), as_windows_saves("planner.md")
        assert json.loads(repo.ok("approve", "a-planner", cwd=repo.worktree()))["title"] == "Add a file"
        assert repo.journal().count(DIGEST) == 1
    assert (repo.documents() / "changes/001.md").read_bytes() == proposal().encode()


def test_code_fences_in_the_journal_neither_add_nor_hide_entries(repo):
    quoted = f"```\nApproved `changes/007.md` — “Quoted” (`sha256:{DIGEST}`).\n```\n~~~~\nleft open"
    write(repo.documents() / "planner.md", quoted)
    assert repo.approve()["number"] == repo.status()["change"]["number"] == "001"


@pytest.mark.parametrize(
    "text",
    [
        "",
        PLACEHOLDER,
        "intro\n" + proposal(),
        proposal("A ” title"),
        proposal().replace("## Why\n", ""),
        proposal() + "## Why\n",
        "# T\n## Change\n## Why\n## Acceptance\n## Decisions\n",
        proposal().replace("## Decisions", "```\n## Decisions\n```"),
    ],
)
def test_a_malformed_proposal_is_refused(text):
    with pytest.raises(ToolkitError, match="not a proposal"):
        parse_proposal(text, "change.md")


@given(
    st.sampled_from(["````", "~~~~"]), st.lists(st.sampled_from(["## Why", "# T", "```", "~~~", "## Decisions", ""]))
)
def test_whatever_is_inside_a_fence_changes_nothing(fence, lines):
    text = proposal().replace("\nc\n", "\n".join(["", f"{fence}md", *lines, fence, ""]))
    assert parse_proposal(text, "change.md").title == "Add a file"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\n”"), min_size=1).filter(str.strip))
def test_any_title_survives_the_journal(tmp_path_factory, title):
    path = tmp_path_factory.getbasetemp() / "planner.md"
    path.unlink(missing_ok=True)
    parsed = parse_proposal(proposal(title.strip()), "change.md")
    Journal(path).record_approval(1, parsed.title, DIGEST)
    assert Journal(path).approvals[1].title == title.strip()


notes = st.lists(st.sampled_from(["", "text", "```", "````py", "~~~", "> quote", "## Notes", "é\u2028"]), max_size=5)


@given(st.lists(st.tuples(notes, st.booleans()), max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_entries_are_found_among_any_notes_however_they_are_saved(tmp_path_factory, rounds, line_end, bom):
    path = tmp_path_factory.getbasetemp() / "notes.md"
    path.write_text("\ufeff" * bom)
    for number, (lines, lands) in enumerate(rounds, 1):
        path.write_text(path.read_text() + "\n".join(lines), newline=line_end)
        journal = Journal(path)
        journal.record_approval(number, "Title", DIGEST)
        if lands:
            journal.record_landing(number, "abc")
        else:
            journal.record_abandonment(number, "\n".join([*lines, "Landed `changes/999.md`."]))
    journal = Journal(path)
    assert journal.endings == {n: "landed" if lands else "abandoned" for n, (_, lands) in enumerate(rounds, 1)}
    assert journal.approvals.keys() == journal.endings.keys()


def test_a_long_run_of_backticks_is_read_in_linear_time():
    assert parse_proposal(proposal() + "`" * 10**6 + "x`" + "y" * 10**6, "change.md").title == "Add a file"


def test_an_approved_change_is_utf8_in_any_locale(repo):
    worktree, text = repo.worktree(), proposal("Café")
    write(repo.documents() / "change.md", text)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run("codeless", "approve", "a-planner", cwd=worktree, env=os.environ | ascii_only)
    assert done.returncode == 0, done.stderr
    assert (repo.documents() / "changes/001.md").read_bytes() == text.encode()
