// Runs in the guest realm: turns a value into JSON, or says which part of it JSON would lose.

import type { Ask } from "./runtime.ts";

export type Serializer = ReturnType<typeof createSerializer>;

export function createSerializer(ask: Ask, maxBytes: number) {
  const MAX_DEPTH = 200;
  const { stringify } = JSON;
  const { getPrototypeOf, keys, prototype: objectPrototype } = Object;
  const { isArray } = Array;
  const TypedArray = getPrototypeOf(Uint8Array);

  class SerializationError extends Error {}
  SerializationError.prototype.name = "SerializationError";

  /** Gathers its path as it unwinds, which costs a value that is fine nothing. */
  class Loss {
    path: (string | number)[] = [];
    constructor(readonly what: string, readonly remedy: string) {}
  }
  const tooLarge = new Loss(`is over the limit of ${maxBytes / 2 ** 20} MiB`, "Filter it, or send it in parts");

  interface Walk {
    ancestors: object[];
    isInput: boolean;
    /** Never more than the JSON's length. It stops a huge value before its JSON fills the heap. */
    size: number;
  }

  function plain(value: unknown, walk: Walk): unknown {
    switch (typeof value) {
      case "string":
        walk.size += value.length + 2;
        return value;
      case "number":
        if (value - value !== 0) throw new Loss(`is ${value}`, "Use null or a string");
        walk.size += Number.isInteger(value) ? (value < 1000 ? 1 : 4) : `${value}`.length;
        return value;
      case "boolean":
      case "undefined":
        return value;
      case "object":
        return value && plainObject(value, walk);
      case "bigint":
        // Such an id came from a tool as a BigInt, and must be able to go back to one.
        if (walk.isInput && !Number.isSafeInteger(Number(value)) && value >= -(2n ** 63n) && value < 2n ** 64n) {
          return Reflect.get(JSON, "rawJSON")(`${value}`);
        }
        throw new Loss("is a BigInt", "Convert it with String(), or Number() if it is small");
      case "function":
        throw new Loss("is a function", "Call it, or leave it out");
      default:
        throw new Loss("is a symbol", "Convert it with String()");
    }
  }

  function plainObject(value: object, walk: Walk): unknown {
    const { ancestors } = walk;
    if (ancestors.includes(value)) throw new Loss("is a cycle", "Leave out the reference to its parent");
    if (ancestors.length >= MAX_DEPTH) throw new Loss(`is nested over ${MAX_DEPTH} deep`, "Flatten it");
    ancestors.push(value);
    walk.size++;
    const simple = simplify(value);
    const result = simple !== value
      ? plain(simple, walk)
      : isArray(value)
      ? plainItems(value, walk)
      : plainProperties(value as Record<string, unknown>, walk);
    ancestors.pop();
    return result;
  }

  // These two copy only what has to change, so that plain data costs no memory beyond its JSON.
  function plainItems(items: unknown[], walk: Walk): unknown[] {
    let result = items;
    let index = 0;
    try {
      for (; index < items.length; index++) {
        const item = items[index];
        const simple = plain(item, walk);
        if (simple !== item) (result === items ? result = Array.from(items) : result)[index] = simple;
        if (++walk.size > maxBytes) throw tooLarge;
      }
    } catch (error) {
      throw within(error, index);
    }
    return result;
  }

  function plainProperties(source: Record<string, unknown>, walk: Walk): object {
    let result = source;
    let key = "";
    try {
      for (key of keys(source)) {
        const value = source[key];
        if (value === undefined) continue;
        const simple = plain(value, walk);
        if (simple !== value) (result === source ? result = { ...source } : result)[key] = simple;
        if ((walk.size += key.length + 4) > maxBytes) throw tooLarge;
      }
    } catch (error) {
      throw within(error, key);
    }
    return result;
  }

  function within(error: unknown, key: string | number): unknown {
    if (error instanceof Loss && error !== tooLarge) error.path.unshift(key);
    return error;
  }

  /** The value that stands for `value` in JSON: itself, if its items or own properties are all there is to it. */
  function simplify(value: object): unknown {
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === "function") {
      if (value instanceof Date && Number.isNaN(value.getTime())) throw new Loss("is an invalid Date", "Use null");
      return toJSON.call(value);
    }
    const prototype = getPrototypeOf(value);
    if (prototype === objectPrototype || prototype === null || isArray(value)) return value;
    if (Error.isError(value)) return { name: value.name, message: value.message };
    if (value instanceof Set) return [...value];
    if (value instanceof TypedArray) {
      if ((value as Uint8Array).length > maxBytes / 2) throw tooLarge;
      return [...value as Uint8Array];
    }
    if (value instanceof Map) {
      if (value.keys().every((key) => typeof key === "string")) return Object.fromEntries(value);
      throw new Loss("is a Map with keys that are not strings", "Spread it into pairs: [...map]");
    }
    if (value instanceof Promise) throw new Loss("is a Promise", "Use await, or await Promise.all() for several");
    if ([Number, String, Boolean, BigInt].some((box) => value instanceof box)) return value.valueOf();
    const tag = objectPrototype.toString.call(value).slice(8, -1);
    if (keys(value).length > 0 || (tag === "Object" && !(Symbol.iterator in value))) return value;
    const remedy = Symbol.iterator in value ? "Spread it into an array" : "Convert it to plain data, as with String()";
    throw new Loss(`is ${/^[AEIO]/.test(tag) ? "an" : "a"} ${tag}`, remedy);
  }

  function pathText(path: (string | number)[]): string {
    const steps = path.map((key) =>
      typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${stringify(key)}]`
    );
    return steps.length > 20 ? `${steps.slice(0, 20).join("")}…` : steps.join("");
  }

  /** `root` and `tool` name the value in an error. */
  function serialize(value: unknown, root: string, tool?: string): string {
    try {
      const walk = { ancestors: [], isInput: tool !== undefined, size: 0 };
      const simple = plain(value, walk);
      if (walk.size > maxBytes) throw tooLarge;
      const json = stringify(simple) ?? "null";
      if (json.length * 3 > maxBytes && Number(ask("utf8Length", json)) > maxBytes) throw tooLarge;
      return json;
    } catch (error) {
      if (!(error instanceof Loss)) throw error;
      const action = tool === undefined ? "Cannot return the value" : `Cannot call ${tool}`;
      throw new SerializationError(`${action}: ${root}${pathText(error.path)} ${error.what}. ${error.remedy}`);
    }
  }

  return { serialize, SerializationError };
}
