/** CodeMode for one of Pi's sessions, from its start to its shutdown. */

import process from "node:process";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Bridge } from "./bridge.ts";
import { Calls } from "./calls.ts";
import { harmless, renderers, showObserver } from "./drawing.ts";
import { interpreter, rememberedPlan, rememberPlan } from "./installation.ts";
import { Loadout } from "./loadout.ts";
import type { Definition, Incoming, Plan, PlanRequest, Result } from "./protocol.ts";

export function report(ctx: ExtensionContext, text: string, level: "info" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(harmless(text), level);
  else process.stderr.write(`${harmless(text)}\n`);
}

export class Session {
  private loadout: Loadout;
  private plan?: Plan;
  /** The request, as JSON, that `plan` answers. */
  private planned?: string;
  /** `asked` is the last request for a plan that this process got. */
  private link?: { bridge: Bridge; calls: Calls; asked?: string };
  private syncing?: Promise<void>;
  private off = false;
  private registered = new Map<string, Definition>();

  constructor(private pi: ExtensionAPI, private ctx: ExtensionContext) {
    interpreter(); // Throws if there is none.
    this.loadout = new Loadout(pi, ctx);
    this.prepare();
  }

  /** Resolves once Pi declares the right tools. Python starts only if it has not answered the same before. */
  async prepare(): Promise<void> {
    if (this.off) return;
    const request = this.loadout.request();
    if (JSON.stringify(request) === this.planned) return this.applyActivation();
    const remembered = !this.link && rememberedPlan(request);
    if (remembered) this.apply(request, remembered);
    else await this.sync();
  }

  /** Starts the engine while the model thinks. */
  warm(): void {
    if (this.isActive()) this.sync().then(() => this.link?.bridge.send({ type: "warm" }));
  }

  async refusesDirectCall(name: string): Promise<boolean> {
    await this.prepare();
    return this.isActive() && !!this.plan?.codemodeOnly.includes(name);
  }

  close(): void {
    this.off = true;
    this.disconnect();
    this.loadout.activate([], false);
  }

  private isActive(): boolean {
    return !this.off && this.pi.getActiveTools().includes("codemode_execute");
  }

  /** Resolves once Python knows Pi's tools as they are now. It never rejects. */
  private sync(): Promise<void> {
    return this.syncing ??= (async () => {
      await null; // Pi may be in the middle of changing its tools.
      try {
        while (!this.off) {
          const request = this.loadout.request();
          const link = this.link ??= this.connect();
          if (link.asked === JSON.stringify(request)) break;
          link.asked = JSON.stringify(request);
          const { definitions, codemodeOnly, activate } = await link.bridge.request<Plan>(request).answer;
          if (this.off) break;
          this.apply(request, { definitions, codemodeOnly, activate });
          rememberPlan(request, this.plan!);
        }
      } catch (error) {
        if (!this.off) this.turnOff((error as Error).message);
      }
      this.syncing = undefined;
    })();
  }

  private apply(request: PlanRequest, plan: Plan): void {
    const hiddenChanged = String(plan.codemodeOnly) !== String(this.plan?.codemodeOnly ?? []);
    this.plan = plan;
    this.planned = JSON.stringify(request);
    for (const definition of plan.definitions) {
      const same = JSON.stringify(definition) === JSON.stringify(this.registered.get(definition.name));
      if (!same) this.register(definition);
    }
    this.applyActivation();
    if (hiddenChanged) this.pi.setActiveTools(this.pi.getActiveTools());
  }

  private register(definition: Definition, exposure: ToolDefinition["exposure"] = "model-only"): void {
    // Under `--tools`, any registration activates every named tool, even one that an extension has switched off.
    const allowed = new Set(this.pi.getActiveTools());
    if (!this.registered.has(definition.name)) allowed.add(definition.name);
    this.registered.set(definition.name, definition);
    this.pi.registerTool({ ...this.tool(definition), exposure });
    const active = this.pi.getActiveTools();
    if (active.some((name) => !allowed.has(name))) this.pi.setActiveTools(active.filter((name) => allowed.has(name)));
  }

  /** Without codemode_execute, as under `--tools read`, the rules have nothing to govern. */
  private applyActivation(): void {
    this.loadout.activate(this.isActive() ? this.plan!.activate : []);
  }

  private turnOff(why: string): void {
    this.close();
    // Pi cannot unregister a tool.
    for (const each of this.registered.values()) this.register(each, "hidden");
    report(this.ctx, `CodeMode is off. ${why}`, "error");
  }

  private connect() {
    const bridge = new Bridge(interpreter(), this.ctx.cwd, (message) => receive(message), () => this.disconnect());
    const calls = new Calls(bridge, () => this.syncing);
    const receive = (message: Incoming) => {
      if (message.type === "tool") calls.runNested(message);
      else if (message.type === "abort") calls.abortNested(message.id);
      else if (message.type === "update") calls.update(message.id, message);
      else if (message.type === "observer") showObserver(this.ctx, message.widget, message.footer);
      else report(this.ctx, `CodeMode: ${message.text}`, "info");
    };
    return { bridge, calls, asked: undefined as string | undefined };
  }

  private disconnect(): void {
    this.link?.calls.abortAll();
    this.link?.bridge.close();
    this.link = undefined;
    showObserver(this.ctx, [], []);
  }

  private tool({ name, description, inputSchema, annotations }: Definition): ToolDefinition {
    const tool: ToolDefinition = {
      name,
      label: name,
      description,
      annotations,
      parameters: inputSchema as ToolDefinition["parameters"],
      ...renderers(name),
      execute: async (_id, input, signal, onUpdate, ctx): Promise<Result> => {
        try {
          if (typeof ctx.executeTool !== "function") throw new Error("This Pi cannot run one tool for another.");
          await this.sync();
          if (!this.link) throw new Error("CodeMode is off.");
          return await this.link.calls.run(name, input, signal, { ctx, onUpdate });
        } catch (cause) {
          const sessionId = (input as { sessionId?: string }).sessionId ?? "";
          const error = { code: "runtime", message: (cause as Error).message };
          const text = JSON.stringify({ result: "failed", sessionId, error });
          return { content: [{ type: "text", text }], details: undefined, isError: true };
        }
      },
    };
    // With `reachesTools`, Pi finishes connecting the MCP servers that a call may need.
    if (name === "codemode_search") tool.reachesTools = () => "all";
    if (name !== "codemode_execute") return tool;
    return {
      ...tool,
      promptSnippet: description.split("\n", 1)[0],
      reachesTools: ({ script }) => /\btools\s*[^.\s]/.test(`${script}`) ? "all" : `${script}`.match(/[\w-]+/g) ?? [],
      prepareLoadout: () => {
        if (this.link) this.sync(); // A Cell may be running, and must see the change.
        return { hiddenDeclarations: this.plan?.codemodeOnly };
      },
    };
  }
}
