/** Carries the model's calls to the engine, and the Cells' calls to Pi's own tools. */

import { Buffer } from "node:buffer";
import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { Bridge } from "./bridge.ts";
import type { NestedCall, Result } from "./protocol.ts";

// The engine applies the exact limit. This spares it reading what is far beyond.
const MOST_CHARACTERS = 16 * 1024 * 1024;

interface Outer {
  ctx: ExtensionToolContext;
  onUpdate?: (update: Result) => void;
  answered?: boolean;
}

/** The text of a result that holds nothing else, if UTF-8 can carry it. */
function bareText(content: Result["content"] | undefined): string {
  const block = content?.length === 1 ? content[0] : undefined;
  const isBare = block?.type === "text" && typeof block.text === "string" && Object.keys(block).length === 2;
  return isBare && block.text.isWellFormed() ? block.text : "";
}

export class Calls {
  private outer = new Map<number, Outer>();
  private nested = new Map<number, AbortController>();
  private latest?: Outer;

  /** `settled` resolves once the engine knows of every tool that Pi has registered. */
  constructor(private bridge: Bridge, private settled: () => Promise<void> | undefined) {}

  async run(name: string, input: unknown, signal: AbortSignal | undefined, outer: Outer): Promise<Result> {
    const { id, answer } = this.bridge.request<Result & { parents: number[] }>({
      type: "call",
      name,
      arguments: input,
    });
    this.outer.set(id, this.latest = outer);
    const abort = () => this.bridge.send({ type: "abort", id });
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    try {
      const { content, details, isError, terminate, parents } = await answer;
      outer.answered = true;
      // A background Cell goes on using the context of the call that started it.
      for (const [key, each] of this.outer) if (each.answered && !parents.includes(key)) this.outer.delete(key);
      return { content, details, isError, ...(terminate && { terminate }) };
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  update(id: number, { content, details }: Result): void {
    this.outer.get(id)?.onUpdate?.({ content, details });
  }

  async runNested(call: NestedCall): Promise<void> {
    const controller = new AbortController();
    this.nested.set(call.id, controller);
    try {
      const { ctx } = this.outer.get(call.parent ?? -1) ?? this.latest!;
      const { result, isError } = await ctx.executeTool(call.name, call.arguments, { signal: controller.signal });
      await this.settled(); // The tool may have registered another, which the Cell calls next.
      const { content, details, structuredContent, terminate } = result;
      // A request to stop must get through even if the rest of the result cannot.
      const data = content?.[0]?.type === "text" && content[0].text === structuredContent
        ? { textIsData: true }
        : { structuredContent };
      const rest = isError || terminate ? {} : { details, ...data };
      const text = terminate ? "" : bareText(content);
      const body = text ? { textBytes: Buffer.byteLength(text) } : { content };
      const json = JSON.stringify({ type: "outcome", id: call.id, isError, terminate, ...body, ...rest });
      if (!terminate && json.length + text.length > MOST_CHARACTERS) {
        throw new Error("its result is over the limit of 8 MiB. Ask for less at a time.");
      }
      this.bridge.write(json, text);
    } catch (error) {
      const text = `${call.name} failed: ${error instanceof Error ? error.message : error}`;
      this.bridge.send({ type: "outcome", id: call.id, isError: true, content: [{ type: "text", text }] });
    } finally {
      this.nested.delete(call.id);
    }
  }

  abortNested(id: number): void {
    this.nested.get(id)?.abort();
  }

  abortAll(): void {
    for (const controller of this.nested.values()) controller.abort();
  }
}
