"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import BIN, ROOT, require, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def succeeds(command, folder):
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readme_demo_reuses_the_first_cells_variables():
    require((ROOT / ".venv" / "installed-from").exists(), "the .venv that scripts/dev.py makes")
    (command,) = re.findall(r"^python3 (\S+ demo)", blocks("README.md", "sh")[0], re.MULTILINE)
    output = succeeds([sys.executable, *command.split()], ROOT)
    assert f"Read {len(PAGES) - 1} pages" in output
    assert '"path": "docs/' in output.partition("Cell 2")[2]


def test_the_example_with_own_tools():
    assert "'cents': 2450000, 'archived': 4" in succeeds([sys.executable, "examples/own_tools.py"], ROOT)


@pytest.mark.parametrize("page", ["README.md", "docs/cells.md", "docs/notebooks.md", "docs/check.md"])
def test_shell_examples_of_cells(page, tmp_path):
    (tmp_path / "README.md").write_text("# A project\n\nTODO: one\n")
    (script,) = [block for block in blocks(page, "sh") if block.startswith("toolkit exec")]
    try:
        assert re.search(r'^1$|"README.MD"', succeeds(["sh", "-ec", script], tmp_path), re.MULTILINE)
    finally:
        run("toolkit", "stop", cwd=tmp_path)


def test_the_python_example(tmp_path):
    (program,) = blocks("docs/python.md", "python")
    assert "assert" in program
    succeeds([sys.executable, "-c", program], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_security_claims_name_tests_that_exist():
    cited = re.findall(r"`(\w+/test_\w+\.py)::(test_\w+)`", (ROOT / "docs/security.md").read_text())
    assert len(cited) > 20
    assert [name for file, name in cited if f"def {name}(" not in (ROOT / "tests" / file).read_text()] == []
