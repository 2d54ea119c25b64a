// Runs in the guest realm: structuredClone. Deno's own would make the copies in the outer realm.

export function createClone() {
  const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
  const VIEWS = [
    ...[DataView, Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
    ...[Float16Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array],
  ] as (new (buffer: ArrayBuffer, offset: number, length: number) => ArrayBufferView)[];

  function refuse(what: string): never {
    throw Object.assign(new Error(`${what} could not be cloned`), { name: "DataCloneError" });
  }

  return function structuredClone(root: unknown, options?: { transfer?: ArrayBuffer[] }): unknown {
    const copies = new Map<object, object>();

    /** The copy without its members, so that a member can refer back to it. */
    function shell(value: object): object {
      if (Array.isArray(value)) return new Array(value.length);
      if (Object.getPrototypeOf(value) === Object.prototype) return {};
      if (value instanceof Map) return new Map();
      if (value instanceof Set) return new Set();
      if (value instanceof Date) return new Date(value.getTime());
      if (value instanceof RegExp) return new RegExp(value.source, value.flags);
      if (value instanceof ArrayBuffer) return value.slice(0);
      if (ArrayBuffer.isView(value)) {
        const View = VIEWS.find((each) => value instanceof each)!;
        const length = "length" in value ? value.length as number : value.byteLength;
        return new View(clone(value.buffer) as ArrayBuffer, value.byteOffset, length);
      }
      if (Error.isError(value)) {
        const Kind = ERRORS.find((each) => each.name === value.name) ?? Error;
        return Object.assign(new Kind(value.message), { stack: value.stack });
      }
      if ([Number, String, Boolean, BigInt].some((box) => value instanceof box)) return Object(value.valueOf());
      const tag = Object.prototype.toString.call(value);
      return tag === "[object Object]" ? {} : refuse(tag);
    }

    function clone(value: unknown): unknown {
      if (typeof value === "function" || typeof value === "symbol") refuse(`A ${typeof value}`);
      if (typeof value !== "object" || value === null) return value;
      if (copies.has(value)) return copies.get(value);
      const copy = shell(value);
      copies.set(value, copy);
      const put = (key: string, enumerable: boolean) => {
        const member = clone((value as Record<string, unknown>)[key]);
        Object.defineProperty(copy, key, { value: member, enumerable, writable: true, configurable: true });
      };
      if (copy instanceof Map) {
        for (const [key, item] of value as Map<unknown, unknown>) copy.set(clone(key), clone(item));
      } else if (copy instanceof Set) {
        for (const item of value as Set<unknown>) copy.add(clone(item));
      } else if (Error.isError(copy)) {
        if ("cause" in value) put("cause", false);
      } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
        for (const key of Object.keys(value)) put(key, true);
      }
      return copy;
    }

    const result = clone(root);
    for (const buffer of options?.transfer ?? []) buffer.transfer();
    return result;
  };
}
