"""The Transcript and the Observer in Pi's own terminal interface."""

import re

from tests.pi.driver import cell
from tests.pi.screen import Screen

WAITS = 'while (!await tools.read({path: "go"}).catch(() => false)) await tools.sleep({ms: 100});\n"\\x1b]2;owned\\x07"'


def test_rows_observer_fade_and_replay(pi, private_folders):
    pi.model.steps = [cell(WAITS), cell("const a = 1\nnull.x"), cell("'long line\\n'.repeat(2500)")]
    with Screen(private_folders / "tmux", pi.project, pi.env, width=90, height=60) as screen:
        screen.run("pi", "--model", "mock/thinker", "go")
        text = screen.wait_for("◉ 1 running · 1 live", "tool calls")
        assert re.search(r"CodeMode execute\n ◉ running · (\w{8}) · Cell 1.*CodeMode\n ◉ running  \1", text, re.DOTALL)

        (pi.project / "go").write_text("")
        text = screen.wait_until(lambda text: "done" in text and text.count("○ idle") == 3 and " live" not in text)
        assert re.search(r"× failed \(script\) · \w{8} · Cell 1 · .*\n TypeError: .* at cell:2:6", text)
        assert "→ string(25,000)" in text and "null.x" not in text

        screen.press("C-o")
        screen.wait_for("… +500 more lines", "All of it: /")
        screen.wait_until(lambda text: "○ idle" not in text)
        screen.press("C-d")
        screen.wait_until(lambda text: text.endswith("$"))

        screen.run("pi", "--continue")
        screen.wait_for("→ string(25,000)")
        screen.press("C-o")
        screen.wait_for("… +500 more lines", "The file with all of it is gone")
        assert "owned" not in screen.tmux("display-message", "-p", "#{pane_title}")
        screen.tmux("resize-window", "-x", "24")
        screen.wait_for("The file with all of\n it is gone")
