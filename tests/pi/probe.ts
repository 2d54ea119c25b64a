/** Another extension, with the kinds of tools and hooks that CodeMode must get along with. */

import { writeFileSync } from "node:fs";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI) {
  const text = (said: string) => ({ content: [{ type: "text" as const, text: said }], details: undefined });
  const add = (name: string, execute: ToolDefinition["execute"], more = {}) =>
    pi.registerTool({ name, label: name, description: name, parameters: { type: "object" }, execute, ...more });

  add("echo", (id, input) => Promise.resolve({ ...text(JSON.stringify(input)), details: { id } }), {
    parameters: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
  });
  add("stop", () => Promise.resolve({ ...text("enough"), terminate: true }));
  add("hang", (_id, _input, signal) =>
    new Promise((resolve) => {
      writeFileSync("hanging", "");
      signal?.addEventListener("abort", () => resolve((writeFileSync("aborted", ""), text("late"))));
    }));
  add("grow", () => {
    add("late", () => Promise.resolve(text("here now")));
    add("late_private", () => Promise.resolve(text("private")));
    return Promise.resolve(text("grown"));
  });
  add("circular", () => {
    const details: Record<string, unknown> = {};
    details.self = details;
    return Promise.resolve({ ...text("x"), details });
  });
  add("say", (_id, input) => Promise.resolve(text((input as { said: string }).said)));
  add("huge", () => Promise.resolve(text("x".repeat(20_000_000))));
  add("ask", () => Promise.resolve(text("asked")), { exposure: "model-only" });
  add("unlisted", () => Promise.resolve(text("found")), { exposure: "codemode" });

  pi.on("tool_call", ({ toolName, input }) => {
    if (toolName === "echo" && (input as { n: number }).n === 13) return { block: true, reason: "unlucky" };
  });
  pi.on("tool_result", ({ toolName, input }) => toolName === "echo" && input.n === 7 ? text("rewritten") : undefined);
  pi.registerCommand("readonly", {
    handler: () => Promise.resolve(pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "write"))),
  });
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
}
