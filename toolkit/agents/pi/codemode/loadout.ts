/** Tells Python what Pi's tools and settings are, and activates the tools that its plan asks for. */

import process from "node:process";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PlanRequest } from "./protocol.ts";

const ENTRY = "toolkit-codemode-activated";

export const isOurs = (name: string) => /^codemode_(execute|result|cancel|search|notebook)$/.test(name);

export class Loadout {
  /** Tools that are active only because a rule exposes them. */
  private activated: string[] = [];
  private settings: object;

  constructor(private pi: ExtensionAPI, ctx: ExtensionContext) {
    this.settings = { codemode: pi.getSettings().codemode };
    // Pi restores a resumed session's active tools, and those must not outlast the rule that activated them.
    const entry = ctx.sessionManager.getBranch().findLast((each) =>
      each.type === "custom" && each.customType === ENTRY
    );
    if (entry?.type === "custom") this.activated = (entry.data as { names: string[] }).names;
  }

  request(): PlanRequest {
    const active = new Set(this.pi.getActiveTools());
    const tools = this.pi.getAllTools().filter(({ name }) => !isOurs(name)).map((tool) => ({
      name: tool.name,
      description: tool.description,
      guidelines: tool.promptGuidelines,
      parameters: tool.parameters,
      outputSchema: tool.outputSchema,
      annotations: tool.annotations,
      exposure: tool.exposure,
      active: active.has(tool.name) && !this.activated.includes(tool.name),
    }));
    const directOnly = (process.env.TOOLKIT_DIRECT_ONLY ?? "").split(",").map((name) => name.trim());
    return { type: "plan", settings: this.settings, tools, directOnly };
  }

  /** Activates `names`, and deactivates what was activated before and is no longer among them. */
  activate(names: string[], record = true): void {
    const active = this.pi.getActiveTools();
    const wanted = new Set([
      ...active.filter((name) => names.includes(name) || !this.activated.includes(name)),
      ...names,
    ]);
    if (record && String(names) !== String(this.activated)) this.pi.appendEntry(ENTRY, { version: 1, names });
    this.activated = names;
    if (String([...wanted]) !== String(active)) this.pi.setActiveTools([...wanted]);
  }
}
