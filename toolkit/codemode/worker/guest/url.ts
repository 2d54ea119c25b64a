// Runs in the guest realm: URL and URLSearchParams. Deno parses and formats; only the state lives here.

import type { Ask } from "./runtime.ts";

export function createUrl(ask: Ask) {
  type Pair = [name: string, value: string];
  const text = (value: unknown) => `${value}`.toWellFormed();
  const parseQuery = (query: string): Pair[] => JSON.parse(ask("parseQuery", query));
  let link: (params: URLSearchParams, query: string, onChange: () => void) => void;

  class URLSearchParams {
    #pairs: Pair[];
    #onChange = () => {};

    static {
      link = (params, query, onChange) => {
        params.#pairs = parseQuery(query);
        params.#onChange = onChange;
      };
    }

    constructor(init: unknown = "") {
      if (typeof init !== "object" || init === null) {
        this.#pairs = parseQuery(text(init));
        return;
      }
      const pairs = Symbol.iterator in init ? [...init as Iterable<Iterable<unknown>>] : Object.entries(init);
      this.#pairs = pairs.map((pair) => [...pair].map(text) as Pair);
      if (this.#pairs.some((pair) => pair.length !== 2)) throw new TypeError("Each pair needs a name and a value");
    }

    get size(): number {
      return this.#pairs.length;
    }
    append(name: unknown, value: unknown): void {
      this.#pairs.push([text(name), text(value)]);
      this.#onChange();
    }
    delete(name: unknown, value?: unknown): void {
      this.#pairs = this.#pairs.filter((pair) => !matches(pair, name, value));
      this.#onChange();
    }
    get(name: unknown): string | null {
      return this.getAll(name)[0] ?? null;
    }
    getAll(name: unknown): string[] {
      return this.#pairs.filter((pair) => matches(pair, name)).map((pair) => pair[1]);
    }
    has(name: unknown, value?: unknown): boolean {
      return this.#pairs.some((pair) => matches(pair, name, value));
    }
    set(name: unknown, value: unknown): void {
      const first = this.#pairs.find((pair) => matches(pair, name));
      if (!first) return this.append(name, value);
      first[1] = text(value);
      this.#pairs = this.#pairs.filter((pair) => pair === first || !matches(pair, name));
      this.#onChange();
    }
    sort(): void {
      this.#pairs.sort(([a], [b]) => a < b ? -1 : a > b ? 1 : 0);
      this.#onChange();
    }
    forEach(visit: (value: string, name: string, params: URLSearchParams) => void, self?: unknown): void {
      for (const [name, value] of this) visit.call(self, value, name, this);
    }
    *entries(): Generator<Pair> {
      for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
    }
    keys(): Iterator<string> {
      return this.entries().map((pair) => pair[0]);
    }
    values(): Iterator<string> {
      return this.entries().map((pair) => pair[1]);
    }
    [Symbol.iterator](): Generator<Pair> {
      return this.entries();
    }
    get [Symbol.toStringTag](): string {
      return "URLSearchParams";
    }
    toString(): string {
      return ask("formatQuery", JSON.stringify(this.#pairs));
    }
  }

  function matches(pair: Pair, name: unknown, value?: unknown): boolean {
    return pair[0] === text(name) && (value === undefined || pair[1] === text(value));
  }

  class URL {
    #parts: Record<string, string>;
    #params?: URLSearchParams;

    static {
      for (const part of "href protocol username password host hostname port pathname search hash".split(" ")) {
        Object.defineProperty(this.prototype, part, {
          get(this: URL) {
            return this.#parts[part];
          },
          set(this: URL, value: unknown) {
            this.#change(part, text(value));
            if (this.#params) this.#link(this.#params);
          },
          enumerable: true,
          configurable: true,
        });
      }
    }

    static parse(url: unknown, base?: unknown): URL | null {
      try {
        return new URL(url, base);
      } catch {
        return null;
      }
    }
    static canParse(url: unknown, base?: unknown): boolean {
      return URL.parse(url, base) !== null;
    }

    constructor(url: unknown, base?: unknown) {
      this.#parts = JSON.parse(ask("parseUrl", text(url), base === undefined ? "" : "base", text(base)));
    }

    get origin(): string {
      return this.#parts.origin;
    }
    get searchParams(): URLSearchParams {
      return this.#params ??= this.#link(new URLSearchParams());
    }
    get [Symbol.toStringTag](): string {
      return "URL";
    }
    toString(): string {
      return this.#parts.href;
    }
    toJSON(): string {
      return this.#parts.href;
    }

    #change(part: string, value: string): void {
      this.#parts = JSON.parse(ask("changeUrl", this.#parts.href, part, value));
    }
    #link(params: URLSearchParams): URLSearchParams {
      link(params, this.#parts.search, () => this.#change("search", params.toString()));
      return params;
    }
  }

  return { URL, URLSearchParams };
}
