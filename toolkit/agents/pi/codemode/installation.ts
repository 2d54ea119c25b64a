/** What is kept in Pi's own folder: the interpreter that `toolkit pi install` recorded, and recent plans. */

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Plan, PlanRequest } from "./protocol.ts";

const KEPT_PLANS = 8;

export function interpreter(): string {
  const python = process.env.TOOLKIT_PYTHON ||
    readJson(join(getAgentDir(), "extensions", "toolkit-codemode", "installation.json"))?.python;
  if (typeof python !== "string") throw new Error("It does not know which Python to run. Run `toolkit pi install`.");
  return python;
}

/** Python's last answer to this very request. With it, Pi starts without waiting for Python, which confirms it later. */
export function rememberedPlan(request: PlanRequest): Plan | undefined {
  return readJson(plansFile())?.[keyOf(request)];
}

export function rememberPlan(request: PlanRequest, plan: Plan): void {
  const key = keyOf(request);
  const { [key]: known, ...others } = readJson(plansFile()) ?? {};
  if (JSON.stringify(known) === JSON.stringify(plan)) return;
  const plans = Object.fromEntries([...Object.entries(others), [key, plan]].slice(-KEPT_PLANS));
  try {
    mkdirSync(join(getAgentDir(), "cache"), { recursive: true });
    writeFileSync(`${plansFile()}.${process.pid}`, JSON.stringify(plans), { mode: 0o600 });
    renameSync(`${plansFile()}.${process.pid}`, plansFile());
  } catch {
    // A read-only folder only makes the next start slower.
  }
}

function plansFile(): string {
  return join(getAgentDir(), "cache", "toolkit-codemode-plans.json");
}

function keyOf(request: PlanRequest): string {
  const installed = statSync(fileURLToPath(import.meta.url)).ctimeMs;
  return createHash("sha256").update(JSON.stringify([installed, interpreter(), request])).digest("hex");
}

function readJson(path: string) {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}
