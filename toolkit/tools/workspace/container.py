"""The workspace in a running container."""

import asyncio
import errno
import os
import posixpath
from shlex import quote

from toolkit.errors import SandboxError, ToolError
from toolkit.sandbox.container_shell import ContainerShells
from toolkit.tools.workspace.container_files import LIST_FOLDERS, parse_listings
from toolkit.tools.workspace.interface import Output, Workspace
from toolkit.tools.workspace.paths import LARGEST_FILE_BYTES, Kind, Listing, SymlinkOnPath, os_error

_MOST_COMMANDS_AT_ONCE = 16
_MOST_FILE_SCRIPTS_AT_ONCE = 4
_FILE_SCRIPT_SECONDS = 60.0
_LARGEST_BATCH_BYTES = 4 * LARGEST_FILE_BYTES
_LONGEST_COMPLAINT_BYTES = 500

# Scripts report through exit codes that no utility uses.
_SYMLINK = 90
_ERRORS = {91: errno.ENOENT, 92: errno.ENOTDIR, 93: errno.EISDIR, 94: errno.ENXIO, 95: errno.EACCES}
_EXISTS = '[ -e "$p" ] || exit 91; '
_REGULAR = '[ -d "$p" ] && exit 93; [ -f "$p" ] || exit 94; '
_READABLE = '[ -r "$p" ] || exit 95; '
_PASSABLE = '[ -d "$p" ] || [ ! -e "$p" ] || exit 92; [ -x "$p" ] || [ ! -e "$p" ] || exit 95; '
_READ = f'{_EXISTS}{_REGULAR}{_READABLE}exec head <"$p" -c '
_KIND = f'{_EXISTS}if [ -d "$p" ]; then printf d; elif [ -f "$p" ]; then printf f; fi'
_LIST = f'{_EXISTS}{_PASSABLE}{_READABLE}cd "$p" || exit; set -- ./; {LIST_FOLDERS}'
_WRITE = f"""
if [ -e "$p" ]; then {_REGULAR} [ -w "$p" ] || exit 95
  cp -p --attributes-only "$p" "$draft" 2>/dev/null || cp -p "$p" "$draft"
else [ -d "${{p%/*}}" ] || mkdir -p "${{p%/*}}"; fi &&
fill && mv -f "$draft" "$p" || {{ rm -f "$draft"; exit 1; }}
"""
# Data this small goes in the script, which saves four programs and a round trip. Escaped, it still fits one argument.
_LARGEST_INLINE_BYTES = 30_000
_PRINTF_SPELLING = [
    chr(code) if (32 <= code < 127 or code == 10) and chr(code) not in "%\\'-" else f"\\{code:03o}"
    for code in range(256)
]
# `readlink -f` needs the folders to exist, so the missing end of the path is put back afterwards.
_RESOLVE = rf"""
rest=; while [ ! -e "$p" ] && [ ! -L "$p" ]; do rest=/${{p##*/}}$rest; p=${{p%/*}}; done
pwd -P; printf '\0'; readlink -f "$p" || exit {_SYMLINK}; printf '\0%s' "$rest"
"""


class ContainerWorkspace(Workspace):
    """`root` is a path in the container, which needs a POSIX shell and its utilities. Nothing starts until a call."""

    def __init__(self, container_id: str, root: str | os.PathLike[str]) -> None:
        super().__init__(posixpath.normpath(root), self._collect)
        self.place = f"{container_id}:{self.root}"
        self._command_shells = ContainerShells(container_id)
        self._file_shells = ContainerShells(container_id, brief=True)
        self._lost_drafts: set[str] = set()
        """Of writes during which the container stopped. The next file script removes them."""
        # Separate, so that long commands cannot keep a `read` waiting.
        self._command_turns = asyncio.Semaphore(_MOST_COMMANDS_AT_ONCE)
        self._file_turns = asyncio.Semaphore(_MOST_FILE_SCRIPTS_AT_ONCE)

    async def aclose(self) -> None:
        await super().aclose()
        await self._command_shells.aclose()
        await self._file_shells.aclose()

    async def _resolve(self, relative: str) -> tuple[str, str]:
        fields = os.fsdecode(await self._collect(f"p={quote(f'./{relative}')}{_RESOLVE}")).split("\n\0")
        if len(fields) != 3:
            raise OSError(errno.EIO, "the container's answer makes no sense")
        return fields[0], fields[1] + fields[2]

    async def _read(self, relative: str, first: int) -> bytes:
        data = await self._collect(f"{_approach(relative)}{_READ}{first or LARGEST_FILE_BYTES + 1}")
        if len(data) > LARGEST_FILE_BYTES:
            raise os_error(errno.EFBIG)
        return data

    async def _write(self, relative: str, data: bytes, draft: str) -> None:
        if len(data) <= _LARGEST_INLINE_BYTES:
            fill, data = f"""printf '{data.decode("latin-1").translate(_PRINTF_SPELLING)}' >"$draft\"""", b""
        else:  # The size is checked because a broken connection looks like the end of the data.
            fill = f'cat >"$draft" && [ $(wc -c <"$draft") -eq {len(data)} ]'
        draft = quote(posixpath.join(".", posixpath.dirname(relative), draft))
        try:
            await self._collect(f"{_approach(relative)}draft={draft}; fill() {{ {fill}; }}{_WRITE}", data)
        except ToolError:
            self._lost_drafts.add(draft)
            raise

    async def _kind(self, relative: str) -> Kind:
        kinds: dict[bytes, Kind] = {b"d": "directory", b"f": "file"}
        return kinds.get(await self._collect(_approach(relative) + _KIND), "other")

    async def _entries(self, relative: str) -> Listing:
        return parse_listings(await self._collect(_approach(relative) + _LIST), [""], [])[""]

    async def _run(self, command: str, on_stdout: Output, on_stderr: Output) -> int:
        script = f'set -- -c -- {quote(command)}; command -v bash >/dev/null && exec bash "$@"; exec sh "$@"'
        async with self._command_turns:
            return await self._in_root(self._command_shells, script, b"", on_stdout, on_stderr)

    async def _collect(self, script: str, stdin: bytes = b"") -> bytes:
        output, complaint = bytearray(), bytearray()

        def keep(data: bytes) -> None:
            output.extend(data)
            if len(output) > _LARGEST_BATCH_BYTES:
                raise OSError(errno.EFBIG, f"the container sent more than {_LARGEST_BATCH_BYTES >> 20} MiB at once")

        def keep_complaint(data: bytes) -> None:
            complaint.extend(data[: _LONGEST_COMPLAINT_BYTES - len(complaint)])

        if lost := set(self._lost_drafts):
            script = f"rm -f {' '.join(lost)} 2>/dev/null; {script}"
        try:
            async with self._file_turns, asyncio.timeout(_FILE_SCRIPT_SECONDS):
                status = await self._in_root(self._file_shells, script, stdin, keep, keep_complaint)
        except TimeoutError:
            raise OSError(errno.EIO, f"the container did not answer within {_FILE_SCRIPT_SECONDS:g} s") from None
        self._lost_drafts -= lost
        if status == _SYMLINK:
            raise SymlinkOnPath
        if status in _ERRORS:
            raise os_error(_ERRORS[status])
        if status:
            raise OSError(errno.EIO, f"the container said {complaint.decode(errors='replace').strip()!r}")
        return bytes(output)

    async def _in_root(
        self, shells: ContainerShells, script: str, stdin: bytes, on_stdout: Output, on_stderr: Output
    ) -> int:
        try:
            return await shells.run(f"cd {quote(self.root)} || exit; {script}", stdin, on_stdout, on_stderr)
        except SandboxError as error:
            raise ToolError(*error.args) from error


def _approach(relative: str) -> str:
    """A script that goes down the path without passing a symlink, and leaves it in `$p`."""
    names = " ".join(map(quote, relative.split("/")))
    return f'p=.; for name in {names}; do {_PASSABLE}p=$p/$name; [ -L "$p" ] && exit {_SYMLINK}; done; '
