"""CodeMode in a stream's roles."""

import json
import os
from pathlib import Path

from tests.agents.harness import tool_names
from tests.pi.scripted_model import call
from tests.streams.repo import write
from toolkit.agents import pi_install
from toolkit.agents.launch import FILE_TOOLS, LIFE_CYCLE_TOOLS

CELL = """
await tools.write({path: "from-cell.txt", content: "needle"});
const ran = await tools.bash({command: "test -e /.dockerenv && cat from-cell.txt"});
const found = await tools.grep({pattern: "needle"});
const refusal = async (call) => { try { await call(); return "allowed" } catch { return "refused" } };
({
  ran: ran.content[0].text,
  found: found.structuredContent.matches,
  host: await refusal(() => tools.read({path: %s})),
  approval: await refusal(() => tools.approve_stream_change({})),
  commit: await refusal(() => tools.commit_stream_change({message: "From a Cell"})),
  tools: Object.keys(tools).sort(),
})
"""


def test_a_cells_tools_act_in_the_container_and_exclude_the_life_cycle(contained, model, planner):
    contained.configure(codemode=None)
    pi_install.install()
    contained.create()
    change, base = contained.approve()["changePath"], contained.head()
    for role in ("a-planner", "a-impl"):
        model.scripts[role] = [call("codemode_execute", script=CELL % json.dumps(str(contained.root / "shared.txt")))]
    pi = planner(contained)
    pi.turn()
    contained.ok("dispatch", change)
    for role in ("a-planner", "a-impl"):
        assert tool_names(model.seen[role][0]).count("codemode_execute") == 1
        data = json.loads(model.results(role)[0])["data"]
        assert set(FILE_TOOLS) <= set(data.pop("tools")) <= {*FILE_TOOLS, "sleep"}
        found = [{"path": "from-cell.txt", "line": 1, "text": "needle"}]
        assert data == {"ran": "needle", "found": found, "host": "refused", "approval": "refused", "commit": "refused"}
    assert not pi.questions and contained.head("stream/a") == base


def test_on_the_host_the_users_extensions_stay_and_codemode_is_there_once_or_not_at_all(
    repo, model, planner, monkeypatch
):
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    repo.configure(codemode=None)
    pi_install.install()
    agent = Path(os.environ["PI_CODING_AGENT_DIR"])
    guard = 'pi.on("tool_call", (event) => event.toolName === "bash" ? { block: true, reason: "Guarded" } : undefined)'
    write(agent / "extensions/guard.ts", f"export default (pi) => {{ {guard} }}")
    model.pi_environment(agent.parent, codemode={"tools": [{"pattern": "*", "exposure": "codemode-only"}]})
    repo.create()
    model.scripts["a-planner"] = [call("codemode_execute", script="await tools.bash({command: 'true'})")]
    pi = planner(repo)
    pi.turn()
    names = tool_names(model.requests[0])
    assert len(names) == len(set(names)) and {"codemode_execute", *LIFE_CYCLE_TOOLS} <= set(names)
    assert "Guarded" in model.results("a-planner")[0]
    assert not [event for event in pi.events if event.get("method") == "notify"]

    repo.configure(codemode=False)
    model.scripts["a-impl"] = [call("read", path="shared.txt")]
    repo.ok("open", "a", "--no-planner")
    repo.ok("dispatch", repo.approve()["changePath"])
    assert sorted(tool_names(model.requests[-1])) == sorted(FILE_TOOLS) and model.results("a-impl") == ["one\n"]
