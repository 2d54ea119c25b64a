"""Everything that a stream would land, as a patch."""

import os
import shutil
import tempfile
from pathlib import Path

from toolkit.streams.stream import Stream


def diff(stream: Stream, stat: bool = False) -> bytes:
    """From where the stream left the integration branch to its files as they are, new ones included."""
    stream.verify(rebasing=True)
    assert stream.admin_dir
    fork = stream.git("merge-base", stream.integration_commit(), "HEAD")
    untracked = stream.git.fields("ls-files", "--others", "--exclude-standard", "-z")
    with tempfile.TemporaryDirectory() as scratch:
        # New files are announced in a copy of the index, so that looking changes nothing.
        index = shutil.copy2(stream.admin_dir / "index", Path(scratch, "index"))
        git = stream.git.with_env(GIT_INDEX_FILE=str(index)).with_settings({"core.splitIndex": "false"})
        if new := [path for path in untracked if not path.endswith("/")]:
            empty = git("hash-object", "-w", "--stdin")
            entries = "".join(f"100644 {empty}\t{path}\0" for path in new)
            git("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
        form = ["--stat"] if stat else ["--binary", "--src-prefix=a/", "--dst-prefix=b/"]
        return git.output(
            "diff",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=dirty",
            "--submodule=short",
            *form,
            fork,
            "--",
        )
