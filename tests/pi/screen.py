"""A real terminal: one pane of a private tmux server."""

import contextlib
import os
import shlex
import shutil
import subprocess

from tests.support import BIN, eventually, require


class Screen(contextlib.AbstractContextManager):
    def __init__(self, socket, folder, env=None, width=100, height=40):
        require(shutil.which("tmux"), "tmux")
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(socket)]
        env = {**(env or os.environ), "PS1": "$ ", "LC_ALL": "C.UTF-8"}
        env["PATH"] = f"{BIN}{os.pathsep}{env['PATH']}"
        for name in ("NO_COLOR", "COLUMNS", "LINES"):  # The last two would override the pane's size.
            env.pop(name, None)
        size = ["-x", str(width), "-y", str(height)]
        subprocess.run([*self._tmux, "new-session", "-d", *size, "-c", folder, "sh", "-i"], env=env, check=True)
        self.wait_for("$")

    def __exit__(self, *error):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True, check=True).stdout

    def run(self, *argv):
        self.enter(shlex.join(argv))

    def type(self, text):
        # tmux reads a final semicolon as the end of its own command.
        self.tmux("send-keys", "-l", "--", text[:-1] + "\\;" if text.endswith(";") else text)

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).rstrip()

    def wait_until(self, condition):
        try:
            return eventually(lambda: condition(text := self.text()) and text, 60)
        except AssertionError:
            raise AssertionError(f"The screen stayed:\n{self.text()}") from None

    def wait_for(self, *wanted):
        return self.wait_until(lambda text: all(each in text for each in wanted))
