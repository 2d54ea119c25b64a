// After a landing, replaces the planner's session with a fresh one in the same pane.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { visible } from "./display.ts";
import { type Launch, messageOf } from "./launch.ts";
import { LIFE_CYCLE, step } from "./step.ts";

export function registerHandoff(pi: ExtensionAPI, launch: Launch): void {
  let pending: { request: object; signal?: AbortSignal; taken?: boolean } | undefined;

  pi.registerTool({
    ...LIFE_CYCLE,
    name: "next_stream_change",
    label: "next_stream_change",
    description: "After landing and updating the journal, start a fresh planner session. Call it once, then stop.",
    parameters: Type.Object({
      changePath: Type.String({ description: "The numbered change file that landed" }),
      landedCommit: Type.String({ description: "The full hash of the landed commit" }),
    }, { additionalProperties: false }),
    execute(_id, request, signal) {
      if (pending) throw new Error("A handoff is already pending. End your turn.");
      pending = { request, signal };
      // Only a command may replace the session.
      pi.sendUserMessage("/streams-next", { deliverAs: "followUp", expandPromptTemplates: true });
      const text = "The next session starts when this turn ends.";
      return Promise.resolve({ content: [{ type: "text", text }], details: request });
    },
  });

  pi.registerCommand("streams-next", {
    description: "Start the planner session that next_stream_change asked for",
    async handler(_args, ctx) {
      if (!pending || pending.taken) {
        const why = pending
          ? "A handoff is already pending."
          : "No handoff was asked for: next_stream_change does that.";
        return ctx.ui.notify(why, "error");
      }
      pending.taken = true;
      const { request, signal } = pending;
      let ui = ctx.ui;
      try {
        await ctx.waitForIdle();
        if (signal?.aborted) throw new Error("The turn was interrupted.");
        const next = await step<{ sessionName: string; activation: string }>(pi, launch, "next", request);
        await ctx.waitForIdle(); // The operator may have said something meanwhile.
        const { cancelled } = await ctx.newSession({
          setup(session) {
            session.appendSessionInfo(next.sessionName);
            return Promise.resolve();
          },
          withSession(fresh) {
            ui = fresh.ui;
            return fresh.sendUserMessage(next.activation, { expandPromptTemplates: true });
          },
        });
        if (cancelled) throw new Error("The new session was cancelled.");
      } catch (error) {
        const kept = `What landed stays landed. To go on, quit Pi and run \`codeless open ${launch.slug}\`.`;
        ui.notify(`No handoff. ${visible(messageOf(error))}\n${kept}`, "error");
      } finally {
        pending = undefined;
      }
    },
  });
}
