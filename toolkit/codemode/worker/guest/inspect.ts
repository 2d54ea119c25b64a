// Runs in the guest realm: shows any value as one readable line, for `console` and for failures.

export type Inspect = ReturnType<typeof createInspect>;

export function createInspect() {
  const MAX_DEPTH = 6;
  const MAX_ITEMS = 100;
  const MAX_VALUES = 5000;
  const LONGEST_STRING = 10_000;

  return function inspect(root: unknown): string {
    const ancestors: object[] = [];
    let valuesLeft = MAX_VALUES;

    function show(value: unknown): string {
      valuesLeft--;
      if (typeof value === "string") {
        const over = value.length - LONGEST_STRING;
        return JSON.stringify(value.slice(0, LONGEST_STRING)) + (over > 0 ? `… ${over} more characters` : "");
      }
      if (typeof value === "bigint") return `${value}n`;
      if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
      if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
      if (ancestors.includes(value)) return "[Circular]";
      if (ancestors.length > MAX_DEPTH) return Array.isArray(value) ? "[…]" : "{…}";
      ancestors.push(value);
      try {
        return showObject(value);
      } catch {
        return "[unreadable]";
      } finally {
        ancestors.pop();
      }
    }

    function list<T>(items: Iterable<T>, count: number, showItem: (item: T) => string): string {
      const shown = [];
      for (const item of items) {
        if (shown.length >= MAX_ITEMS || valuesLeft <= 0) break;
        shown.push(showItem(item));
      }
      if (shown.length < count) shown.push(`… ${count - shown.length} more`);
      return shown.join(", ");
    }

    function showObject(value: object): string {
      if (Array.isArray(value)) return `[${list(value, value.length, show)}]`;
      if (Error.isError(value)) {
        const inner = value instanceof AggregateError ? value.errors : value.cause;
        return `${value.name}: ${value.message}${inner === undefined ? "" : ` (cause: ${show(inner)})`}`;
      }
      if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
      if (value instanceof RegExp) return String(value);
      if (value instanceof Promise) return "Promise {not awaited}";
      if (value instanceof Set) return `Set(${value.size}) {${list(value, value.size, show)}}`;
      if (value instanceof Map) {
        return `Map(${value.size}) {${list(value, value.size, ([key, item]) => `${show(key)} => ${show(item)}`)}}`;
      }
      const className = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
      if (ArrayBuffer.isView(value) && "length" in value) {
        const numbers = value as Uint8Array;
        return `${className}(${numbers.length}) [${list(numbers, numbers.length, show)}]`;
      }
      const keys = Object.keys(value);
      const prefix = className === "Object" ? "" : `${className} `;
      if (prefix && !keys.length && value.toString !== Object.prototype.toString) return prefix + show(String(value));
      return `${prefix}{${list(keys, keys.length, (key) => showProperty(value, key))}}`;
    }

    function showProperty(owner: object, key: string): string {
      const property = Object.getOwnPropertyDescriptor(owner, key)!;
      const label = /^[A-Za-z_$][\w$]*$/.test(key) ? key : JSON.stringify(key);
      return `${label}: ${"value" in property ? show(property.value) : "[Getter]"}`;
    }

    return show(root);
  };
}
