/** The messages between this extension and toolkit/server/pi_bridge.py. pi_channel.py describes their framing. */

import type { AgentToolResult, ToolAnnotations } from "@earendil-works/pi-coding-agent";

/** Text that holds no control characters, with the name of its style. */
export type Line = [text: string, style: string][];

export interface Snapshot {
  version: number;
  collapsed: Line[];
  expanded: Line[];
  spill?: { path: string; present: Line; gone: Line };
}

export type Result = AgentToolResult<Snapshot | undefined>;

export interface Definition {
  name: string;
  description: string;
  inputSchema: object;
  annotations: ToolAnnotations;
}

export interface Plan {
  definitions: Definition[];
  codemodeOnly: string[];
  activate: string[];
}

export interface PlanRequest {
  type: "plan";
  settings: object;
  tools: object[];
  directOnly: string[];
}

/** Sent with an `id`, and answered under it: by a `Plan`, or by a `Result` with the `parents` whose Cells run. */
export type Request = PlanRequest | { type: "call"; name: string; arguments: unknown };

export type Outgoing =
  | { type: "warm" }
  | { type: "abort"; id: number }
  | ({ type: "outcome"; id: number; textBytes?: number; textIsData?: boolean } & Partial<AgentToolResult<unknown>>);

export interface NestedCall {
  type: "tool";
  id: number;
  parent: number | null;
  name: string;
  arguments: unknown;
}

export type Incoming =
  | NestedCall
  | { type: "abort"; id: number }
  | ({ type: "update"; id: number } & Result)
  | { type: "observer"; widget: Line[]; footer: Line }
  | { type: "notice"; text: string };
