"""What only the operator may allow. Each question is tied to the exact text that it shows."""

import hashlib
import posixpath
import re

from toolkit.agents.role_config import workflow_paths
from toolkit.errors import ToolkitError
from toolkit.streams.proposal import Proposal
from toolkit.streams.stream import Stream

_LONGEST_SHOWN = 200_000


class Question(Exception):
    """The extension asks it, and after a yes repeats its request with `token` as `confirmed`."""

    def __init__(self, title: str, text: str, token: str) -> None:
        if len(text) > _LONGEST_SHOWN:
            why = f"there are more than {_LONGEST_SHOWN:,} characters to show"
            raise ToolkitError(f"Cannot ask “{title}”", why, "Make it smaller, or have the operator use `codeless`.")
        self.fields = {"title": title, "text": text, "token": token}


def require_approval(stream: Stream, proposal: Proposal, confirmed: str | None) -> None:
    if confirmed != proposal.sha256:
        raise Question(f"Approve “{proposal.title}” for {stream.slug}?", proposal.text, proposal.sha256)


def require_workflow_consent(stream: Stream, confirmed: str | None, base: str, commit: str) -> None:
    """Asks about a commit that would change how agents are instructed, checked or contained, or what Pi runs."""
    paths = workflow_paths(stream)
    patterns = [f":(top,literal,icase){path}" for path in paths]
    # The folders above them count too, should one become a symlink.
    folders = {folder for path in paths for folder in _folders(path)}
    # Plumbing, and as text, so that neither settings nor attributes can hide a line.
    diff = ["diff-tree", "-r", "--no-renames", "--ignore-submodules=none", base, commit]
    git = stream.project.git
    patterns += [f":(top,literal){path}" for path in git.fields(*diff, "--name-only", "-z") if path.lower() in folders]
    patch = git.output(*diff, "--patch", "--text", "--", *patterns)
    # A rebase changes blob ids and line numbers, but not what was confirmed.
    token = hashlib.sha256(re.sub(rb"(?m)^(index|@@) .*$", b"", patch)).hexdigest()
    if patch and confirmed != token:
        title = f"Land this change to the workflow's own files from {stream.slug}?"
        raise Question(title, patch.decode(errors="backslashreplace"), token)


def _folders(path: str) -> list[str]:
    parent = posixpath.dirname(path)
    return [parent.lower(), *_folders(parent)] if parent else []
