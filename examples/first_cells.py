"""Two Cells in one Session: the first reads this repository through tools, the second reuses its variables."""

import asyncio
import json
import sys
from contextlib import aclosing
from pathlib import Path

from toolkit import CodeMode, HostWorkspace, workspace_tools

REPOSITORY = Path(__file__).resolve().parent.parent
CELLS = [
    """
const { paths } = (await tools.find({ pattern: "docs/*.md" })).structuredContent;
const pages = await Promise.all(paths.map(async (path: string) => {
  const { text } = (await tools.read({ path })).content[0];
  return { path, words: text.split(/\\s+/).length };
}));
`Read ${pages.length} pages.`
""",
    """
pages.toSorted((a, b) => b.words - a.words).slice(0, 3)
""",
]


async def main() -> None:
    async with aclosing(HostWorkspace(REPOSITORY)) as workspace, CodeMode(workspace_tools(workspace)) as codemode:
        session_id = None
        for number, cell in enumerate(CELLS, 1):
            result = await codemode.execute(cell, session_id=session_id)
            if result.error:
                sys.exit(result.error.message)
            session_id = result.session_id
            print(f"── Cell {number} ({codemode.isolation}) ──{cell}→ {json.dumps(result.data)}\n")


asyncio.run(main())
