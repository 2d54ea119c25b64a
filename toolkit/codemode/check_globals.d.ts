// deno-lint-ignore-file no-explicit-any
// What a Cell has beyond ECMAScript and `tools`, as worker/guest/runtime.ts sets it up. With an `export` here, Deno
// would parse the Cell as strict code.

declare global {
  class CodeModeToolError extends Error {
    constructor(message: string, tool?: string);
    readonly tool?: string;
  }

  const Deno: { readonly version: { readonly deno: string; readonly v8: string; readonly typescript: string } };

  var console: Record<
    | ("log" | "info" | "debug" | "warn" | "error" | "trace" | "dir" | "dirxml" | "table" | "assert" | "clear")
    | ("count" | "countReset" | "time" | "timeLog" | "timeEnd" | "group" | "groupCollapsed" | "groupEnd"),
    (...values: any[]) => void
  >;

  function atob(text: string): string;
  function btoa(text: string): string;
  function queueMicrotask(task: () => void): void;
  function structuredClone<T>(value: T): T;

  class TextEncoder {
    readonly encoding: string;
    encode(text?: string): Uint8Array<ArrayBuffer>;
    encodeInto(text: string, destination: Uint8Array): { read: number; written: number };
  }

  class TextDecoder {
    constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
    readonly encoding: string;
    readonly fatal: boolean;
    readonly ignoreBOM: boolean;
    decode(input?: ArrayBufferLike | ArrayBufferView, options?: { stream?: boolean }): string;
  }

  class URLSearchParams {
    constructor(init?: string | Iterable<readonly unknown[]> | object);
    readonly size: number;
    append(name: string, value: unknown): void;
    delete(name: string, value?: unknown): void;
    get(name: string): string | null;
    getAll(name: string): string[];
    has(name: string, value?: unknown): boolean;
    set(name: string, value: unknown): void;
    sort(): void;
    forEach(visit: (value: string, name: string, params: URLSearchParams) => void, self?: unknown): void;
    entries(): IteratorObject<[string, string]>;
    keys(): IteratorObject<string>;
    values(): IteratorObject<string>;
    [Symbol.iterator](): IteratorObject<[string, string]>;
  }

  class URL {
    constructor(url: string | URL, base?: string | URL);
    static parse(url: string | URL, base?: string | URL): URL | null;
    static canParse(url: string | URL, base?: string | URL): boolean;
    readonly origin: string;
    readonly searchParams: URLSearchParams;
    href: string;
    protocol: string;
    username: string;
    password: string;
    host: string;
    hostname: string;
    port: string;
    pathname: string;
    search: string;
    hash: string;
    toJSON(): string;
  }

  interface ErrorConstructor {
    captureStackTrace(target: object, above?: unknown): void;
    stackTraceLimit: number;
  }

  // From untyped data, such as JSON.parse gives, the standard declarations infer `unknown`, which allows no use.
  interface ObjectConstructor {
    entries<T = any>(from: { [key: string]: T } | ArrayLike<T>): [string, T][];
    values<T = any>(from: { [key: string]: T } | ArrayLike<T>): T[];
    groupBy<K extends PropertyKey, T = any>(items: Iterable<T>, key: (item: T, at: number) => K): Record<K, T[]>;
  }
  interface ArrayConstructor {
    from<T = any>(items: Iterable<T> | ArrayLike<T>): T[];
    from<T = any, U = any>(items: Iterable<T> | ArrayLike<T>, map: (item: T, at: number) => U): U[];
  }
  interface SetConstructor {
    new <T = any>(items?: Iterable<T> | null): Set<T>;
  }
  interface MapConstructor {
    new <K = any, V = any>(entries?: Iterable<readonly [K, V]> | null): Map<K, V>;
  }
  interface PromiseConstructor {
    new <T = any>(
      start: (resolve: (value?: T | PromiseLike<T>) => void, reject: (why?: any) => void) => void,
    ): Promise<T>;
  }
}
