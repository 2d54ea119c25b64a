// Runs in the guest realm: looks at values without running guest code. It reads property descriptors, never
// properties, and stays out of Proxies.

export type Survey = ReturnType<typeof createSurvey>;
export type Plain = "object" | "bare" | "array" | "map" | "set" | "date";

export function createSurvey(isProxy: (value: object) => boolean) {
  const { getOwnPropertyDescriptor, getPrototypeOf, hasOwn, keys } = Object;
  const { apply, ownKeys } = Reflect;
  const TypedArray = getPrototypeOf(Uint8Array);
  const getter = (owner: object, name: string) => getOwnPropertyDescriptor(owner, name)!.get!;
  const builtIn = {
    map: { each: Map.prototype.forEach, size: getter(Map.prototype, "size") },
    set: { each: Set.prototype.forEach, size: getter(Set.prototype, "size") },
    time: Date.prototype.getTime,
    viewBytes: getter(TypedArray.prototype, "byteLength"),
    bufferBytes: getter(ArrayBuffer.prototype, "byteLength"),
  };
  const BY_PROTOTYPE = new Map<object | null, Plain>([
    [Object.prototype, "object"],
    [null, "bare"],
    [Array.prototype, "array"],
    [Map.prototype, "map"],
    [Set.prototype, "set"],
    [Date.prototype, "date"],
  ]);
  const SIZE_STEPS = 200_000;
  const MANY_KEYS = 100_000;

  /** A built-in method's answer, or nothing where the value only pretends to be of its class. */
  function tryBuiltIn(method: () => unknown, value: object): number | undefined {
    try {
      return apply(method, value, []) as number;
    } catch {
      return undefined;
    }
  }

  function plainType(value: object): Plain | undefined {
    if (isProxy(value)) return undefined;
    const type = BY_PROTOTYPE.get(getPrototypeOf(value));
    if ((type === "array") !== Array.isArray(value)) return undefined;
    if (type === "map" || type === "set") return tryBuiltIn(builtIn[type].size, value) === undefined ? undefined : type;
    return type === "date" && tryBuiltIn(builtIn.time, value) === undefined ? undefined : type;
  }

  function ownValue(owner: unknown, key: string): unknown {
    if ((typeof owner !== "object" && typeof owner !== "function") || !owner || isProxy(owner)) return undefined;
    const property = getOwnPropertyDescriptor(owner, key);
    return property && hasOwn(property, "value") ? property.value : undefined;
  }

  function className(value: object): string {
    if (isProxy(value)) return "Proxy";
    const name = ownValue(ownValue(getPrototypeOf(value), "constructor"), "name");
    return typeof name === "string" && name ? name.slice(0, 60) : "Object";
  }

  /** A Map's keys and values in turn, or a Set's items. */
  function itemsOf(value: object, type: "map" | "set"): unknown[] {
    const items: unknown[] = [];
    apply(builtIn[type].each, value, [(item: unknown, key: unknown) => {
      if (type === "map") items.push(key);
      items.push(item);
    }]);
    return items;
  }

  function itemCount(value: object, type: Plain): number {
    if (type === "map" || type === "set") return tryBuiltIn(builtIn[type].size, value)!;
    return type === "array" ? (value as unknown[]).length : 0;
  }

  /**
   * Roughly how many keys a large table by number has, and 0 for anything else. It is probed, because listing such keys
   * makes a string of each, which takes many times the table's own memory.
   */
  function numberedKeys(value: object): number {
    const isFilledAt = (at: number) => hasOwn(value, at) || hasOwn(value, at + 1);
    if (!isFilledAt(MANY_KEYS) || !isFilledAt(MANY_KEYS * 0.75) || !isFilledAt(MANY_KEYS / 2)) return 0;
    let count = MANY_KEYS;
    while (isFilledAt(count)) count = Math.ceil(count * 1.1);
    return count;
  }

  function shapeOf(value: unknown, nested = false): string {
    if (typeof value === "string") return nested ? "string" : `string(${value.length})`;
    if (typeof value === "function") return "function";
    if (typeof value !== "object" || value === null) return value === null ? "null" : typeof value;
    const type = plainType(value);
    if (type === "array") {
      const { length } = value as unknown[];
      return `Array(${length})` + (length && !nested ? ` of ${shapeOf(ownValue(value, "0"), true)}` : "");
    }
    if (type === "map" || type === "set") return `${className(value)}(${itemCount(value, type)})`;
    if (type !== "object" && type !== "bare") return className(value);
    if (numberedKeys(value)) return `{about ${numberedKeys(value)} numbered keys}`;
    const names = keys(value);
    const shown = names.slice(0, 8).map((name) => name.slice(0, 40));
    return `{${shown.join(", ")}${names.length > 8 ? `, … ${names.length - 8} more` : ""}}`;
  }

  /** Roughly the bytes that its JSON would take. A long array is judged by a sample. */
  function sizeOf(root: unknown): number {
    const seen = new Set<object>();
    const pending: [unknown, number][] = [[root, 1]];
    let bytes = 0;
    for (let steps = 0; pending.length; steps++) {
      const [value, weight] = pending.pop()!;
      bytes += weight * (typeof value === "string" ? value.length + 3 : 6);
      if (typeof value !== "object" || !value || seen.has(value) || isProxy(value) || steps > SIZE_STEPS) continue;
      seen.add(value);
      const type = plainType(value);
      if (ArrayBuffer.isView(value) || (!type && tryBuiltIn(builtIn.bufferBytes, value) !== undefined)) {
        bytes += weight * (tryBuiltIn(builtIn.viewBytes, value) ?? tryBuiltIn(builtIn.bufferBytes, value) ?? 0);
        continue;
      }
      const items = type === "map" || type === "set" ? itemsOf(value, type) : value;
      const numbered = Array.isArray(items) ? 0 : numberedKeys(items);
      const names = numbered || Array.isArray(items) ? undefined : keys(items);
      const count = numbered || (names ?? items as unknown[]).length;
      const stride = Math.ceil(count / 500) | 1; // Odd, so that a Map's keys and values both get their turn.
      for (let index = 0; index < count; index += stride) {
        bytes += names ? weight * stride * (names[index].length + 3) : 0;
        pending.push([ownValue(items, names ? names[index] : String(index)), weight * Math.min(stride, count - index)]);
      }
    }
    return Math.round(bytes);
  }

  return {
    plainType,
    className,
    itemsOf,
    itemCount,
    numberedKeys,
    shapeOf,
    sizeOf,
    ownKeys,
    timeOf: (date: object) => apply(builtIn.time, date, []),
  };
}
