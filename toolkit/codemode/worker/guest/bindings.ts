// Runs in the guest realm: Notebook Bindings, as properties of the global object. The host rewrites each top-level
// declaration into a call of `cell`.
//
// A binding is a plain data property, which V8 reads and writes ten to sixty times faster than an accessor. Sloppy code
// ignores a write to a read-only property, though, so a `const` whose name some Cell assigns gets a throwing setter.

export type Kind = "let" | "const" | "var" | "function" | "class";
export type Bindings = ReturnType<typeof createBindings>;
export interface Binding {
  name: string;
  kind: Kind;
  value: unknown;
  isGetter: boolean;
}

export function createBindings(decorate: unknown) {
  const global = globalThis as Record<string, unknown>;
  const { defineProperty, getOwnPropertyDescriptor, hasOwn, keys } = Object;
  const kinds = new Map<string, Kind>();
  const assignedNames = new Set<string>();
  const constsAwaitingVar = new Set<string>();
  let beforePattern: [string, PropertyDescriptor | undefined][] = [];

  function assignConst(name: string, value: unknown): void {
    if (!constsAwaitingVar.has(name)) throw new TypeError(`Assignment to constant variable '${name}'`);
    define("var", name, value);
  }

  function define(kind: Kind, name: string, value: unknown): void {
    const shape = kind === "const" && assignedNames.has(name)
      ? { get: () => value, set: (next: unknown) => assignConst(name, next) }
      : { value, writable: kind !== "const" };
    defineProperty(global, name, { ...shape, enumerable: true, configurable: true });
    kinds.set(name, kind);
  }

  function noteAssigned(name: string): void {
    if (assignedNames.has(name)) return;
    assignedNames.add(name);
    if (kinds.get(name) === "const") define("const", name, global[name]);
  }

  const cell = Object.freeze({
    decorate,
    /** The names that this Cell assigns anywhere, in any scope. */
    assigns(names: string[]): void {
      for (const name of names) noteAssigned(name);
    },
    /** Hoists `var`s. One that replaces a `const` does so only when it gets its value. */
    hoist(names: string[]): void {
      for (const name of names) {
        if (kinds.get(name) !== "const") {
          define("var", name, hasOwn(global, name) ? global[name] : undefined);
        } else {
          noteAssigned(name);
          constsAwaitingVar.add(name);
        }
      }
    },
    /** Hoists a function that was declared under an alias, so that its own calls go through the binding. */
    function(name: string, value: object): void {
      define("function", name, defineProperty(value, "name", { value: name }));
    },
    /** Commits `{name: value}`. The object literal is what gives an anonymous function its name. */
    define(kind: Kind, declared: Record<string, unknown>): void {
      const name = keys(declared)[0];
      define(kind, name, declared[name]);
    },
    /** Makes the names of a pattern writable, until `commit` or the end of the Cell. */
    open(names: string[], source: unknown): unknown {
      beforePattern = names.map((name) => [name, getOwnPropertyDescriptor(global, name)]);
      for (const name of names) {
        defineProperty(global, name, { value: global[name], writable: true, enumerable: true, configurable: true });
      }
      return source;
    },
    commit(kind: Kind): void {
      for (const [name] of beforePattern) define(kind, name, global[name]);
      beforePattern = [];
    },
  });

  const isBinding = (name: string | symbol) => kinds.has(name as string);

  return {
    cell,
    define,
    /** Declared bindings, and globals made by plain assignment, which count as `var`. Runs no guest code. */
    list(): Binding[] {
      return keys(global).filter((name) => name !== "__gc").map((name) => {
        const kind = kinds.get(name);
        const isGetter = !kind && !hasOwn(getOwnPropertyDescriptor(global, name)!, "value");
        return { name, kind: kind ?? "var", value: isGetter ? undefined : global[name], isGetter };
      });
    },
    /** What Cells know as `globalThis`: through it, bindings cannot be deleted, reshaped, or assigned if `const`. */
    guardedGlobal: new Proxy(global, {
      set(_, name, value) {
        if (kinds.get(name as string) !== "const") return Reflect.set(global, name, value);
        assignConst(name as string, value);
        return true;
      },
      deleteProperty: (_, name) => !isBinding(name) && Reflect.deleteProperty(global, name),
      defineProperty: (_, name, shape) => !isBinding(name) && Reflect.defineProperty(global, name, shape),
      preventExtensions: () => false,
    }),
    /** Gives the binding's name. A Cell that works on `$_`, as by taking too large a slice, must not destroy it. */
    keepResult(value: unknown, cellUsesKept: boolean): string {
      const name = cellUsesKept && kinds.has("$_") && !Object.is(global.$_, value) ? "$__" : "$_";
      define("let", name, value);
      return name;
    },
    /** Rolls back a pattern that failed halfway. */
    endCell(): void {
      for (const [name, before] of beforePattern) {
        if (before) defineProperty(global, name, before);
        else delete global[name];
      }
      beforePattern = [];
      constsAwaitingVar.clear();
    },
  };
}
