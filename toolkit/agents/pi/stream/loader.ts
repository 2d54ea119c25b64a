// Pi loads its extensions anew for each session and /reload, and carries on without one that fails: here, with its own
// tools, on the host. So it is given a copy of this file, which outlasts the toolkit's, and ends Pi instead.
import { existsSync } from "node:fs";
import process from "node:process";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default async function (pi: ExtensionAPI) {
  try {
    (await import("./index.ts")).default(pi);
  } catch (error) {
    stop(error instanceof Error ? error.message : String(error));
  }
  const copy = fileURLToPath(import.meta.url);
  pi.on("session_shutdown", ({ reason }) => {
    if (reason !== "quit" && !existsSync(copy)) stop(`${copy} is gone`);
  });
}

function stop(why: string): never {
  const said = `Pi stops, as it cannot load the stream's extension: ${why}. Start again with \`codeless open\`.\n`;
  // Last, so that it is not written to the screen that Pi leaves.
  process.on("exit", () => process.stderr.write(said));
  return process.exit(1);
}
