// `/streams-activate`: applies the role's selection, has the session checked, and only then sends its first prompt.
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { visible } from "./display.ts";
import { emit, type Launch, messageOf, readLaunch } from "./launch.ts";
import { companion } from "./python.ts";

export function registerActivation(pi: ExtensionAPI): void {
  // Only a run shows that the prompt arrived: Pi tells no sender that it was refused, or taken by another extension.
  let sent: Launch | undefined;
  pi.on("agent_start", () => {
    if (sent) emit(sent, "activated");
    sent = undefined;
  });

  pi.registerCommand("streams-activate", {
    description: "Check this stream session, then send its first prompt",
    async handler(args, ctx) {
      const launch = readLaunch();
      try {
        const prompt = args.trim().startsWith('"') ? JSON.parse(args) : "";
        await check(pi, ctx, launch, prompt);
        sent = launch;
        if (launch.feedback) {
          const content = `The work so far was reviewed. Correct it as follows.\n\n${launch.feedback}`;
          pi.sendMessage({ customType: "review", content, display: true }, { deliverAs: "nextTurn" });
        }
        pi.sendUserMessage(prompt, { expandPromptTemplates: true });
      } catch (error) {
        emit(launch, "refused", { error: messageOf(error) });
        ctx.ui.notify(visible(messageOf(error)), "error");
      }
    },
  });
}

async function check(pi: ExtensionAPI, ctx: ExtensionCommandContext, launch: Launch, prompt: string): Promise<void> {
  const model = ctx.modelRegistry.find(launch.selection.provider, launch.selection.model);
  if (model) await pi.setModel(model);
  pi.setThinkingLevel(launch.selection.thinking);
  await companion(launch).call("activate", {
    prompt,
    name: pi.getSessionName() ?? null,
    tools: ctx.getSystemPromptOptions().selectedTools ?? [],
    selection: { provider: ctx.model?.provider ?? "", model: ctx.model?.id ?? "", thinking: pi.getThinkingLevel() },
  });
}
