// Runs in the guest realm: the `tools` object, and the calls that wait for the host.

import type { Serializer } from "./json.ts";

export function createTools({ serialize }: Serializer) {
  // The host ends a Session that exceeds either limit, so further calls wait here for their turn.
  const MAX_CALLS_IN_FLIGHT = 4096;
  const MAX_CHARACTERS_IN_FLIGHT = 16 * 1024 * 1024;
  const BATCH_CHARACTERS = 64 * 1024;
  const { parse, stringify } = JSON;

  class CodeModeToolError extends Error {
    constructor(message: string, readonly tool?: string) {
      super(message);
    }
  }
  CodeModeToolError.prototype.name = "CodeModeToolError";

  // After a forgotten `await` these would be undefined, which `?? []` or a dropped property turns into a wrong result.
  for (const field of ["content", "structuredContent"]) {
    Object.defineProperty(Promise.prototype, field, {
      get() {
        throw new TypeError(`A Promise has no ${field}. Use await first: (await tools.NAME({...})).${field}`);
      },
      set(value) {
        Object.defineProperty(this, field, { value, writable: true, enumerable: true, configurable: true });
      },
      configurable: true,
    });
  }

  const waiting = new Map<number, { settle(reply: unknown): void; characters: number }>();
  let names = new Set<string>();
  let lastId = 0;
  let unsent: string[] = [];
  let nextUnsent = 0;
  let callsInFlight = 0;
  let charactersInFlight = 0;

  const functions = new Map<string, (input?: unknown) => Promise<unknown>>();
  function functionFor(name: string) {
    const quotedName = stringify(name);
    // Throwing after an `await` gives the error the caller's position, at no cost to calls that succeed.
    const call = async (input: unknown = {}) => {
      if (typeof input !== "object" || input === null || Array.isArray(input)) {
        throw new CodeModeToolError(`${name} takes one object of named parameters`, name);
      }
      const id = lastId = (lastId + 1) >>> 0;
      const text = `[${id},${quotedName},${serialize(input, "input", name)}]`;
      const reply = await new Promise((settle) => {
        waiting.set(id, { settle, characters: text.length });
        unsent.push(text);
      });
      if (typeof reply === "string") throw new CodeModeToolError(reply, name);
      return reply;
    };
    functions.set(name, call);
    return call;
  }

  // An unknown name still gives a function, so that the host can answer with the near match. `await tools` and
  // JSON.stringify look for the two exceptions.
  const lookUp = (name: string | symbol) =>
    typeof name === "symbol" || ((name === "then" || name === "toJSON") && !names.has(name))
      ? undefined
      : functions.get(name) ?? functionFor(name.slice(0, 1000));
  const refuse = () => {
    throw new TypeError("tools is read-only");
  };
  const tools = new Proxy(Object.create(null), {
    get: (_, name) => lookUp(name),
    has: (_, name) => names.has(name as string),
    ownKeys: () => [...names],
    getOwnPropertyDescriptor: (_, name) =>
      names.has(name as string) ? { value: lookUp(name), enumerable: true, configurable: true } : undefined,
    set: refuse,
    defineProperty: refuse,
    deleteProperty: refuse,
    setPrototypeOf: refuse,
    preventExtensions: refuse,
  });

  /** An integer that a number would round, such as a 64-bit id, arrives as a BigInt. */
  function parseExactly(json: string): unknown {
    if (!/[:,[]-?\d{16,}[,\]}]/.test(json)) return parse(json);
    return parse(json, (_, value, { source = "" }: { source?: string } = {}) => {
      const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source);
      return isRounded ? BigInt(source) : value;
    });
  }

  function settle(id: number, reply: unknown): void {
    const call = waiting.get(id)!;
    waiting.delete(id);
    callsInFlight--;
    charactersInFlight -= call.characters;
    call.settle(reply);
  }

  return {
    tools,
    CodeModeToolError,
    isWaiting: () => waiting.size > 0,
    forgetAll(): void {
      waiting.clear();
      [unsent, nextUnsent, callsInFlight, charactersInFlight] = [[], 0, 0, 0];
    },
    host: {
      setTools(json: string): void {
        names = new Set(parse(json));
      },
      /** The next batch of calls as a JSON array, or nothing. */
      takeCalls(): string {
        let batch = "";
        while (nextUnsent < unsent.length && callsInFlight < MAX_CALLS_IN_FLIGHT) {
          const text = unsent[nextUnsent];
          if (charactersInFlight + text.length > MAX_CHARACTERS_IN_FLIGHT) break;
          if (batch && batch.length + text.length > BATCH_CHARACTERS) break;
          batch += (batch ? "," : "[") + text;
          unsent[nextUnsent++] = "";
          callsInFlight++;
          charactersInFlight += text.length;
        }
        if (nextUnsent > 0 && nextUnsent === unsent.length) [unsent, nextUnsent] = [[], 0];
        return batch && batch + "]";
      },
      resolveText: (id: number, text: string) => settle(id, { content: [{ type: "text", text }] }),
      resolveTextAsData: (id: number, text: string) =>
        settle(id, { content: [{ type: "text", text }], structuredContent: text }),
      resolveJson: (id: number, json: string) => settle(id, parseExactly(json)),
      reject: (id: number, message: string) => settle(id, message),
    },
  };
}
