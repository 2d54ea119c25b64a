// What this Pi was started as. toolkit/agents/launch.py writes the file, and describes its fields.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export const LAUNCH_FLAG = "codeless-launch";

export interface Launch {
  path: string;
  role: "planner" | "implementer";
  slug: string;
  worktree: string;
  contained: boolean;
  codemode: boolean;
  folder: string;
  selection: { provider: string; model: string; thinking: ReturnType<ExtensionAPI["getThinkingLevel"]> };
  variables: Record<string, string>;
  feedback: string;
  dispatcher: number | null;
}

export function readLaunch(): Launch {
  // Pi gives flags only after every extension has loaded, which is too late to replace its tools.
  const at = process.argv.indexOf(`--${LAUNCH_FLAG}`);
  if (at < 0) throw new Error("This extension is for a stream's roles. Start one with `codeless open SLUG`.");
  const path = process.argv[at + 1];
  return { ...JSON.parse(readFileSync(path, "utf8")), path };
}

/** Tells the command that started this Pi. Written at once, so that a crash loses nothing. */
export function emit(launch: Launch, type: string, fields: object = {}): void {
  appendFileSync(join(launch.folder, "events.jsonl"), JSON.stringify({ type, ...fields }) + "\n");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
