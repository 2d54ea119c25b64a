// Tells the dispatcher what the implementer does, and leaves once it has settled.
import process from "node:process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { emit, type Launch } from "./launch.ts";

export function reportToDispatcher(pi: ExtensionAPI, launch: Launch): void {
  pi.on("tool_execution_start", ({ toolName, args, parentToolCallId }) => {
    const about = String(args?.command ?? args?.pattern ?? args?.path ?? "").slice(0, 500);
    if (!parentToolCallId) emit(launch, "tool", { name: toolName, about });
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const text = message.content.map((part) => part.type === "text" ? part.text : "").join("");
    emit(launch, "message", {
      text,
      usage: message.usage,
      stopReason: message.stopReason,
      error: message.errorMessage,
    });
  });
  pi.on("session_compact", ({ compactionEntry }) => emit(launch, "usage", { usage: compactionEntry.usage }));
  pi.on("ui_prompt_start", ({ title }) => emit(launch, "blocked", { title }));
  pi.on("agent_settled", ({ aborted }, ctx) => {
    emit(launch, "settled", { aborted });
    ctx.shutdown();
  });

  let watch: ReturnType<typeof setInterval> | undefined;
  pi.on("session_start", (_event, ctx) => {
    watch = setInterval(() => {
      try {
        process.kill(launch.dispatcher!, 0);
      } catch {
        ctx.abort();
        ctx.shutdown();
      }
    }, 500);
  });
  pi.on("session_shutdown", () => clearInterval(watch));
}
