// The planner's tools, from approval to landing.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type TProperties, Type } from "typebox";
import { visible } from "./display.ts";
import { type Launch, messageOf } from "./launch.ts";
import { LIFE_CYCLE, step } from "./step.ts";

interface Question {
  title: string;
  text: string;
  token: string;
}

type Answer = { question: Question } | { question?: undefined; text: string; details: object; prompt?: string };

const PROGRESS_LINES = 8;
const QUESTION_ENTRY = "codeless-question";

export function registerPlannerTools(pi: ExtensionAPI, launch: Launch): void {
  function register(name: string, op: string, description: string, properties: TProperties): void {
    pi.registerTool({
      ...LIFE_CYCLE,
      name,
      label: name,
      description,
      parameters: Type.Object(properties, { additionalProperties: false }),
      async execute(_id, params, signal, onUpdate, ctx) {
        let progress: string[] = [];
        const onOutput = (line: string) => {
          progress = [...progress, visible(line)].slice(-PROGRESS_LINES);
          onUpdate?.({ content: [{ type: "text", text: progress.join("\n") }], details: {} });
        };
        // `confirmed` comes last, so that it is only ever the operator's.
        const run = (confirmed?: string) =>
          step<Answer>(pi, launch, op, { ...params, confirmed }, { signal, onOutput }).catch((error) => {
            throw new Error(visible(messageOf(error)));
          });
        let answer = await run();
        while (answer.question) {
          await requireYes(pi, ctx, answer.question, signal);
          answer = await run(answer.question.token);
        }
        if (answer.prompt) pi.sendUserMessage(answer.prompt, { deliverAs: "steer", expandPromptTemplates: true });
        return { content: [{ type: "text", text: visible(answer.text) }], details: answer.details };
      },
    });
  }

  const changePath = Type.String({ description: "The numbered change file that approval returned" });
  register(
    "approve_stream_change",
    "approve",
    "Ask the operator to confirm the proposal in change.md. If they do, it becomes the active, numbered change.",
    {},
  );
  register(
    "dispatch_stream_implementer",
    "dispatch",
    "Have a fresh implementer make the active change, and wait for it. A review request follows only if it finishes.",
    { changePath },
  );
  register(
    "rework_stream_change",
    "dispatch",
    "Have a fresh implementer correct the active change's work, and wait. It sees only the change and your feedback.",
    { changePath, feedback: Type.String({ description: "What is wrong, where, and what right looks like" }) },
  );
  register(
    "commit_stream_change",
    "commit",
    "Commit all changed files as the stream's one commit, or amend it.",
    { message: Type.String({ description: "The commit message" }) },
  );
  register(
    "land_stream_change",
    "land",
    "Rebase the active change's commit, run the check, and fast-forward the integration branch. Gives the commit.",
    {},
  );

  pi.registerEntryRenderer<string>(QUESTION_ENTRY, (entry) => new Text(entry.data ?? "", 1, 0));
}

async function requireYes(pi: ExtensionAPI, ctx: ExtensionContext, question: Question, signal?: AbortSignal) {
  if (!ctx.hasUI) throw new Error("Only the operator can confirm this, and this Pi has no way to ask.");
  const [title, text] = [visible(question.title), visible(question.text)];
  let yes: boolean;
  if (ctx.mode === "tui") {
    // The text goes into the transcript, which scrolls. "No" comes first, so that a stray Enter allows nothing.
    pi.appendEntry(QUESTION_ENTRY, text);
    const heading = `${title}\nIts whole text is above (${text.trimEnd().split("\n").length} lines).`;
    yes = await ctx.ui.select(heading, ["No", "Yes"], { signal, blockedKind: "permission" }) === "Yes";
  } else {
    yes = await ctx.ui.confirm(title, text, { signal });
  }
  if (!yes) throw new Error("The operator declined. Ask what to change.");
}
