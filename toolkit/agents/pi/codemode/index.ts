/** CodeMode inside Pi. The engine and every decision are in Python; this carries messages and draws. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { renderers } from "./drawing.ts";
import { isOurs } from "./loadout.ts";
import { report, Session } from "./session.ts";

const CLAIM = "toolkit-codemode:claim";

export default function (pi: ExtensionAPI): void {
  let session: Session | undefined;
  let release: (() => void) | undefined;

  // History is drawn before the tools are registered, and also when CodeMode is off.
  pi.registerToolRenderer?.((name, next) => isOurs(name) ? renderers(name) : next());

  pi.on("session_start", (_event, ctx) => {
    // The extension may be both installed and named with -e. The first copy to start acts.
    const claim = { taken: false };
    pi.events.emit(CLAIM, claim);
    if (claim.taken) return;
    release = pi.events.on(CLAIM, (other) => void ((other as typeof claim).taken = true));
    try {
      if (!isCompatible(pi)) throw new Error("This Pi is too old to run one tool for another. Update Pi.");
      session = new Session(pi, ctx);
    } catch (error) {
      report(ctx, `CodeMode is off. ${(error as Error).message}`, "error");
    }
  });

  pi.on("session_shutdown", () => {
    session?.close();
    release?.();
    session = release = undefined;
  });

  pi.on("before_agent_start", () => session?.prepare());
  pi.on("turn_end", () => session?.prepare());
  pi.on("agent_start", () => session?.warm());

  // Pi runs a tool that the model names even when its declaration is hidden.
  pi.on("tool_call", async ({ toolName, parentToolCallId }) => {
    if (parentToolCallId || isOurs(toolName) || !await session?.refusesDirectCall(toolName)) return;
    return { block: true, reason: `${toolName} is codemode-only. Call it from a Cell, with codemode_execute.` };
  });
}

/** Tools have had an `exposure` for as long as they can call each other. */
function isCompatible(pi: ExtensionAPI): boolean {
  return typeof pi.getSettings === "function" && pi.getAllTools().every((tool) => typeof tool.exposure === "string");
}
