// Runs in the guest realm: writes the plain-data bindings as lines of JSON, and reads them back. docs/notebooks.md
// gives the format. Objects are numbered and listed flat, which keeps sharing, cycles and any depth.

import type { Binding, Bindings, Kind } from "./bindings.ts";
import type { Plain, Survey } from "./survey.ts";

export function createSnapshots(bindings: Bindings, survey: Survey) {
  const PIECE_CHARACTERS = 256 * 1024;
  const { defineProperty, getOwnPropertyDescriptor, hasOwn, keys } = Object;
  const { parse, stringify } = JSON;
  const TYPES: Plain[] = ["object", "bare", "array", "map", "set", "date"];
  const EMPTY = [() => ({}), () => Object.create(null), () => [], () => new Map(), () => new Set(), () => new Date(0)];
  const BYTES_PER_OBJECT = 128;
  const BYTES_PER_MEMBER = 28;
  const LONG_ARRAY = 500_000;
  const TOO_MUCH = "more data than the Session has memory left to write";

  /** Each binding, with the reason if it was left out. */
  type Report = { name: string; reason: string }[];

  /** The heap that writing these members takes for a moment. */
  function workingBytes(members: unknown[]): number {
    let bytes = members.length * BYTES_PER_MEMBER;
    for (const member of members) if (typeof member === "string") bytes += member.length * 3;
    return bytes;
  }

  /** The heap that `ownKeys` takes for a moment, found in ways that take far less. */
  function listingBytes(object: object): number {
    const numbered = survey.numberedKeys(object);
    if (numbered) return numbered * BYTES_PER_OBJECT;
    const names = keys(object);
    // Numbered keys come first, and each of them is listed as a new string.
    return names.length * (names[0] < ":" ? BYTES_PER_OBJECT : 2 * BYTES_PER_MEMBER);
  }

  class NotPlain {
    constructor(readonly reason: string) {}
  }

  /** An object's items, and its other properties as keys and values in turn. */
  function contents(value: object, type: Plain): [items: unknown[], properties: unknown[]] {
    const items = type === "map" || type === "set" ? survey.itemsOf(value, type) : [];
    if (type === "date") items.push(survey.timeOf(value));
    const properties = [];
    const length = type === "array" ? (value as unknown[]).length : 0;
    // Listing the keys of a long array would take many times its own memory.
    for (let property; items.length < length && (property = getOwnPropertyDescriptor(value, items.length));) {
      items.push(valueOf(property));
    }
    if (items.length < length) properties.push("length", length);
    const isLong = type === "array" && items.length === length && length > LONG_ARRAY;
    for (const key of isLong ? [] : survey.ownKeys(value).slice(type === "array" ? items.length : 0)) {
      if (typeof key === "symbol") throw new NotPlain("a property named by a symbol");
      if (type !== "array" || key !== "length") properties.push(key, valueOf(getOwnPropertyDescriptor(value, key)!));
    }
    return [items, properties];
  }

  function valueOf(property: PropertyDescriptor): unknown {
    if (!hasOwn(property, "value")) throw new NotPlain("a getter");
    if (!property.enumerable) throw new NotPlain("a hidden property");
    return property.value;
  }

  function* write(report: Report, freeBytes: number): Generator<string> {
    const ids = new Map<object, number>();
    const objects: object[] = [];
    const types: number[] = [];

    function token(value: unknown): unknown {
      if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
      if (typeof value === "number") {
        if (Object.is(value, -0)) return ["number", "-0"];
        return Number.isFinite(value) ? value : ["number", String(value)];
      }
      if (typeof value === "bigint") return ["bigint", String(value)];
      if (value === undefined) return [];
      if (typeof value !== "object") throw new NotPlain(`a ${typeof value}`);
      let id = ids.get(value);
      if (id === undefined) {
        const type = survey.plainType(value);
        if (!type) throw new NotPlain(`an instance of ${survey.className(value)}`);
        ids.set(value, id = objects.push(value) - 1);
        types.push(TYPES.indexOf(type));
      }
      return [id, types[id]];
    }

    /** Numbers every new object of a value, so that nothing is written of one that cannot be kept whole. */
    function examine({ value, isGetter }: Binding): void {
      let next = objects.length;
      if (isGetter) throw new NotPlain("a getter");
      // Running out of heap here would destroy the very Session that was to be saved.
      const reserve = (bytes: number) => {
        if (objects.length * BYTES_PER_OBJECT + bytes > freeBytes) throw new NotPlain(TOO_MUCH);
      };
      const take = (members: unknown[]) => {
        const bytes = workingBytes(members);
        for (const member of members) {
          reserve(bytes);
          token(member);
        }
      };
      for (take([value]); next < objects.length; next++) {
        const [object, type] = [objects[next], TYPES[types[next]]];
        const count = survey.itemCount(object, type);
        reserve(count * BYTES_PER_MEMBER * (count > LONG_ARRAY ? 1 : 3));
        if (type === "object" || type === "bare") reserve(listingBytes(object));
        contents(object, type).forEach(take);
      }
    }

    function* writeBinding({ name, kind, value }: Binding, next: number): Generator<string> {
      yield stringify(["binding", name, kind, token(value)]);
      while (next < objects.length) {
        const records = [];
        for (let bytes = 0; next < objects.length && bytes < PIECE_CHARACTERS; next++) {
          const [items, properties] = contents(objects[next], TYPES[types[next]]);
          bytes += BYTES_PER_OBJECT + workingBytes(items) + workingBytes(properties);
          records.push([next, items.map(token), properties.map(token)]);
        }
        yield stringify(["objects", records]);
      }
    }

    for (const binding of bindings.list()) {
      const before = objects.length;
      try {
        examine(binding);
        yield* writeBinding(binding, before);
        report.push({ name: binding.name, reason: "" });
      } catch (error) {
        if (!(error instanceof NotPlain)) throw error;
        const verb = objects.length > before ? "holds" : "is";
        report.push({
          name: binding.name,
          reason: `it ${verb} ${binding.kind === "class" ? "a class" : error.reason}`,
        });
        for (const object of objects.splice(before)) ids.delete(object);
        types.length = before;
      }
    }
  }

  let report: Report = [];
  let lines: Generator<string> | undefined;
  let unsent = "";

  /** The next piece of text, and with the last one the report. */
  function save(first: boolean, freeBytes: number) {
    if (first) [lines, unsent] = [write(report = [], freeBytes), ""];
    while (lines && unsent.length < PIECE_CHARACTERS) {
      const { value, done } = lines.next();
      if (done) lines = undefined;
      else unsent += value + "\n";
    }
    let text = unsent.slice(0, PIECE_CHARACTERS);
    if (!text.isWellFormed()) text = text.slice(0, -1); // Never between the halves of a pair.
    unsent = unsent.slice(text.length);
    return lines || unsent ? { text } : { text, bindings: report };
  }

  let restored: object[] = [];
  let unread = "";

  function fromToken(token: unknown): unknown {
    if (!Array.isArray(token)) return token;
    const [tag, detail] = token;
    if (typeof tag !== "number") {
      return tag === "bigint" ? BigInt(detail) : tag === "number" ? Number(detail) : undefined;
    }
    return restored[tag] ??= EMPTY[detail]();
  }

  function fill([id, itemTokens, propertyTokens]: [number, unknown[], unknown[]]): void {
    const target = restored[id] as Record<string, unknown>;
    const items = itemTokens.map(fromToken);
    if (Array.isArray(target)) { for (const item of items) target.push(item); }
    else if (target instanceof Set) { for (const item of items) target.add(item); }
    else if (target instanceof Map) {
      for (let at = 0; at < items.length; at += 2) {
        target.set(items[at], items[at + 1]);
      }
    } else if (target instanceof Date) target.setTime(items[0] as number);
    for (let at = 0; at < propertyTokens.length; at += 2) {
      const [key, value] = [propertyTokens[at] as string, fromToken(propertyTokens[at + 1])];
      if (key !== "__proto__") target[key] = value;
      else defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
    }
  }

  function load(text: string, last: boolean): void {
    const pieces = text.split("\n");
    pieces[0] = unread + pieces[0];
    unread = pieces.pop()!;
    for (const line of pieces) {
      const [tag, ...fields] = parse(line);
      if (tag === "objects") fields[0].forEach(fill);
      else bindings.define(fields[1] as Kind, fields[0], fromToken(fields[2]));
    }
    if (last) restored = [];
  }

  return { save, load };
}
