// Runs in the guest realm: sets up its globals, and follows one Cell from its start to its outcome.
// Everything that the outer realm gets from here is a primitive.

import type { Bridge } from "../bridge.ts";
import type { createBindings } from "./bindings.ts";
import type { createClone } from "./clone.ts";
import type { createConsole } from "./console.ts";
import type { createDecorators } from "./decorators.ts";
import type { createEncoding } from "./encoding.ts";
import type { createInspect } from "./inspect.ts";
import type { createSerializer } from "./json.ts";
import type { createSnapshots } from "./snapshot.ts";
import type { createSurvey } from "./survey.ts";
import type { createTools } from "./tools.ts";
import type { createUrl } from "./url.ts";

export interface Parts {
  createBindings: typeof createBindings;
  createClone: typeof createClone;
  createConsole: typeof createConsole;
  createDecorators: typeof createDecorators;
  createEncoding: typeof createEncoding;
  createInspect: typeof createInspect;
  createSerializer: typeof createSerializer;
  createSnapshots: typeof createSnapshots;
  createSurvey: typeof createSurvey;
  createTools: typeof createTools;
  createUrl: typeof createUrl;
}
export type Runtime = ReturnType<typeof createRuntime>;
/** Runs an operation of the bridge, and throws its failure as a TypeError of this realm. */
export type Ask = (operation: string, a?: string, b?: string, c?: string) => string;

export function createRuntime(
  parts: Parts,
  bridge: Bridge,
  outerIsProxy: (value: unknown) => boolean,
  denoVersion: string,
  maxBytes: number,
) {
  const LONGEST_MESSAGE = 16_000;
  const { parse, stringify } = JSON;

  function outside<T>(call: () => T): T {
    try {
      return call();
    } catch {
      // Only a stack overflow gets here, and its error may belong to the outer realm.
      throw new RangeError("Maximum call stack size exceeded");
    }
  }

  const ask: Ask = (operation, a = "", b = "", c = "") => {
    const reply = outside(() => bridge(operation, a, b, c));
    if (reply[0] === "!") throw new TypeError(reply.slice(1));
    return reply.slice(1);
  };

  const inspect = parts.createInspect();
  const serializer = parts.createSerializer(ask, maxBytes);
  const output = parts.createConsole(ask, inspect);
  const calls = parts.createTools(serializer);
  const bindings = parts.createBindings(parts.createDecorators());
  const survey = parts.createSurvey((value) => outside(() => outerIsProxy(value)));
  const snapshots = parts.createSnapshots(bindings, survey);

  const fix = (owner: object, name: string, value: unknown) =>
    Object.defineProperty(owner, name, { value, writable: false, enumerable: false, configurable: false });
  const replaceable = {
    console: output.console,
    queueMicrotask: (task: () => void) => void Promise.resolve().then(() => task()),
    structuredClone: parts.createClone(),
    ...parts.createEncoding(ask),
    ...parts.createUrl(ask),
  };
  for (const [name, value] of Object.entries(replaceable)) {
    Object.defineProperty(globalThis, name, { value, writable: true, enumerable: false, configurable: true });
  }
  Reflect.deleteProperty(globalThis, "WebAssembly");
  Reflect.set(globalThis, "__gc", undefined); // V8 puts the worker's collector in every realm, undeletably.
  // Deno would hand call sites of the outer realm to a hook found at `Error.prepareStackTrace`.
  fix(Error, "prepareStackTrace", undefined);
  Object.assign(Error, { stackTraceLimit: 30 });
  fix(globalThis, "Error", Error);
  fix(globalThis, "tools", calls.tools);
  fix(globalThis, "CodeModeToolError", calls.CodeModeToolError);
  fix(globalThis, "Deno", Object.freeze({ version: Object.freeze(parse(denoVersion)) }));
  fix(globalThis, "globalThis", bindings.guardedGlobal);

  interface Cell {
    ordinal: number;
    returned?: { value: unknown };
    thrown?: { reason: unknown };
    unhandled?: { reason: unknown };
    outcome?: string;
  }
  let cell: Cell = { ordinal: 0 };
  let lastValue: unknown;
  let usesKept = false;

  function answer(request: { ask: string; first: boolean; last: boolean; text: string }, freeBytes: number): unknown {
    if (request.ask === "save") return snapshots.save(request.first, freeBytes);
    if (request.ask === "load") return snapshots.load(request.text, request.last);
    if (request.ask === "keep") return bindings.keepResult(lastValue, usesKept);
    return bindings.list().map(({ name, kind, value, isGetter }) => ({
      name,
      kind,
      shape: isGetter ? "getter" : kind === "class" && typeof value === "function" ? "class" : survey.shapeOf(value),
      bytes: survey.sizeOf(value),
    }));
  }

  function failure(code: string, message: string, stack = ""): string {
    const position = new RegExp(`^\\s+at .*\\bcell-${cell.ordinal}:(\\d+):(\\d+)\\)?$`, "m").exec(stack);
    const shown = message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}… (cut)` : message;
    return "!" +
      stringify({ code, message: shown, line: Number(position?.[1] ?? 0), column: Number(position?.[2] ?? 0) });
  }

  function scriptFailure(reason: unknown, prefix = ""): string {
    try {
      if (!Error.isError(reason)) return failure("script", `${prefix || "Uncaught "}${inspect(reason)}`);
      const code = reason instanceof serializer.SerializationError ? "serialization" : "script";
      return failure(code, prefix + inspect(reason), String(reason.stack));
    } catch {
      return failure("script", `${prefix}The Cell threw a value that cannot be shown`);
    }
  }

  function outcomeOf({ returned, thrown, unhandled }: Cell): string {
    if (thrown) return scriptFailure(thrown.reason);
    if (unhandled) return scriptFailure(unhandled.reason, "Unhandled rejection: ");
    if (!returned) return failure("script", "The Cell awaits a promise that nothing is left to settle");
    try {
      return returned.value === undefined ? "" : serializer.serialize(returned.value, "result");
    } catch (error) {
      const name = bindings.keepResult(returned.value, usesKept);
      const why = error instanceof serializer.SerializationError
        ? error.message
        : `Cannot serialize the result: ${inspect(error)}`;
      return failure("serialization", `${why}. The value is in ${name}`);
    }
  }

  return {
    start(body: unknown, ordinal: number, mentionsKept: boolean): void {
      // A later Cell may resume this one, which must then not decide that Cell's outcome.
      const own: Cell = cell = { ordinal };
      lastValue = undefined;
      usesKept = mentionsKept;
      output.reset();
      (async () => {
        try {
          own.returned = { value: await Reflect.apply(body as () => unknown, bindings.guardedGlobal, [bindings.cell]) };
        } catch (reason) {
          own.thrown = { reason };
        }
      })();
    },
    noteUnhandled(reason: unknown): void {
      cell.unhandled ??= { reason };
    },
    /** Leaves the Cell where it waits, for ever. No more of it runs, not even a `finally`. */
    abandon(): void {
      calls.forgetAll();
      cell.outcome = failure("abandoned", "");
    },
    /** The value's JSON, or "!" and the failure's, or `undefined` while the Cell still has calls to wait for. */
    finish(): string | undefined {
      if (calls.isWaiting()) return;
      const outcome = cell.outcome ??= outcomeOf(cell);
      if (calls.isWaiting()) return; // A getter or `toJSON` called a tool.
      bindings.endCell();
      output.finish();
      lastValue = cell.returned?.value;
      cell = { ordinal: 0 };
      return outcome;
    },
    /** Answers the host between Cells, as `{answer}` or `{error}`. */
    query(request: string, freeBytes: number): string {
      try {
        const text = stringify({ answer: answer(parse(request), freeBytes) ?? null });
        // The host would end the Session over such a frame.
        const isTooLong = text.length * 3 > maxBytes && Number(ask("utf8Length", text)) > maxBytes;
        return isTooLong ? stringify({ error: "there are too many. Put them in one object" }) : text;
      } catch (error) {
        return stringify({ error: inspect(error) });
      }
    },
    ...calls.host,
    isWaiting: calls.isWaiting,
  };
}
