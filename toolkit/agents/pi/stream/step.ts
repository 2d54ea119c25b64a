// Runs one of the steps of toolkit/agents/steps.py.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Launch } from "./launch.ts";
import { type CallOptions, Python } from "./python.ts";

export async function step<T>(pi: ExtensionAPI, launch: Launch, op: string, input: object, options?: CallOptions) {
  const python = new Python(launch, "steps");
  try {
    return await python.call<T>(op, { ...input, session: pi.getSessionName() ?? "" }, options);
  } finally {
    python.close();
  }
}

/** Only the model calls these, never a Cell, and never beside another call. */
export const LIFE_CYCLE = { exposure: "model-only", executionMode: "sequential" } as const;
