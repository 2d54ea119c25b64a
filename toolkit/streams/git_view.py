"""The repository as a container sees it.

The real git folder is never mounted: its config, FETCH_HEAD and submodules can hold credentials. The container gets a
git folder of its own, which borrows the real objects read-only and is refreshed from a view that only the host
writes. So everything but a commit works inside, no branch can move, and the host reads none of it back.
"""

import hashlib
import os
import shutil
from pathlib import Path

from toolkit.streams import files
from toolkit.streams.git_config import config_text
from toolkit.streams.stream import Stream

HOME = "/codeless/home"
GIT_DIR = "/codeless/git"
VIEW = "/codeless/view"
STASH = f"{GIT_DIR}/logs/refs/stash"
"""There for as long as git holds a stash."""
# `git gc` moves the stash's ref into packed-refs, which the copy replaces. The log's last line still has it.
_KEEP_STASH = f"[ ! -s {STASH} ] || [ -e refs/stash ] || tail -n 1 {STASH} | cut -d ' ' -f 2 >refs/stash"
REFRESH = ["sh", "-c", f"cd {GIT_DIR} && ({_KEEP_STASH}) && cp -Rpf {VIEW}/git/. ."]
_SHARED_SETTINGS = (
    *(f"core.{name}" for name in ("autocrlf", "eol", "filemode", "ignorecase", "precomposeunicode", "symlinks")),
    "user.email",
    "user.name",
)


class GitView:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._common = stream.project.common_dir
        self._settings = stream.project.git_settings
        self.folder = stream.private_dir / "view"

    def mounts(self) -> dict[str, Path]:
        """What to mount read-only. The mount on `.git` also stops the container from replacing the real file."""
        for name, content in {f"heads/{self._stream.branch}": b"", "pointer": files.pointer_text(GIT_DIR)}.items():
            if not (self.folder / name).exists():
                files.create(self.folder / name, content)
        # Borrowed object stores keep their host paths, since that is how `alternates` files name them.
        stores = {str(store): store for store in _object_stores(Path(os.path.realpath(self._common / "objects")))}
        return {str(self._stream.worktree / ".git"): self.folder / "pointer", VIEW: self.folder, **stores}

    def seed(self) -> dict[str, str | Path | None]:
        object_format = self._settings.get("extensions.objectformat", "sha1")
        own_config = {"core.repositoryformatversion": "1", "extensions.objectformat": object_format, "gc.auto": "0"}
        return {
            HOME: None,
            f"{HOME}/.gitconfig": config_text({"safe.directory": "*"}),
            **{f"{GIT_DIR}/{name}": None for name in ("", "objects", "objects/info", "refs", "logs", "logs/refs")},
            f"{GIT_DIR}/config": config_text({**own_config, "include.path": f"{GIT_DIR}/host-config"}),
            f"{GIT_DIR}/objects/info/alternates": os.path.realpath(self._common / "objects") + "\n",
            # Git moves no branch whose log it cannot write. So `git commit` fails, rather than make a commit that the
            # host never sees, while `git reset` and `git stash`, which only lock the branch, work.
            f"{GIT_DIR}/logs/refs/heads": Path(f"{VIEW}/heads"),
        }

    def update(self, container_id: str) -> str | None:
        """Rewrites the view if the container has not seen this state. Gives a stamp for `mark_seen` if so."""
        assert self._stream.admin_dir
        copied = {path.name: path for path in self._stream.admin_dir.glob("*index*") if path.suffix != ".lock"}
        copied |= {name: self._common / name for name in ("shallow", "info/attributes")} | self._hooks()
        copied = {name: path for name, path in copied.items() if path.is_file()}
        written = self._written()
        stats = {name: (found.st_ino, found.st_mtime_ns) for name, path in copied.items() for found in [path.stat()]}
        stamp = hashlib.sha256(repr((container_id, written, stats)).encode()).hexdigest()
        seen = self._stream.private_dir / "view-seen"
        if seen.exists() and seen.read_text() == stamp:
            return None
        target = self.folder / "git"
        shutil.rmtree(target, ignore_errors=True)
        for name in (*written, *copied):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if name in written:
                (target / name).write_bytes(written[name])
            else:
                shutil.copy2(copied[name], target / name)  # Git compares the index's own time with those in it.
        return stamp

    def mark_seen(self, stamp: str) -> None:
        (self._stream.private_dir / "view-seen").write_text(stamp)

    def _written(self) -> dict[str, bytes]:
        stream = self._stream
        patterns = [f"refs/heads/{stream.integration_branch}", "refs/tags", "refs/remotes"]
        refs = stream.git.output("for-each-ref", "--format=%(objectname) %(refname)", *patterns)
        settings = {key: self._settings[key] for key in _SHARED_SETTINGS if key in self._settings}
        if (hooks := self._settings.get("core.hookspath")) and not os.path.isabs(os.path.expanduser(hooks)):
            settings["core.hooksPath"] = hooks
        config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        user_ignore = Path(self._settings.get("core.excludesfile", f"{config_home}/git/ignore")).expanduser()
        ignores = [self._common / user_ignore, self._common / "info/exclude"]
        return {
            "HEAD": f"ref: {stream.ref}\n".encode(),
            "packed-refs": refs,
            stream.ref: f"{stream.head()}\n".encode(),
            "host-config": os.fsencode(config_text(settings)),
            "info/exclude": b"\n".join(path.read_bytes() for path in ignores if path.is_file()),
        }

    def _hooks(self) -> dict[str, Path]:
        """The commit hooks that live outside the worktree."""
        folder = Path(self._settings.get("core.hookspath") or self._common / "hooks").expanduser()
        if not folder.is_absolute():
            return {}
        names = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
        return {f"hooks/{name}": folder / name for name in names}


def _object_stores(first: Path) -> list[Path]:
    stores = [first]
    for store in stores:
        alternates = store / "info" / "alternates"
        for line in os.fsdecode(alternates.read_bytes()).splitlines() if alternates.exists() else []:
            other = Path(os.path.normpath(store / line))
            if other not in stores and other.is_dir():
                stores.append(other)
    return stores
