// Runs in the guest realm: applies standard decorators, for the code that Deno's compiler lowers them to.

export function createDecorators() {
  // deno-lint-ignore no-explicit-any
  type Any = any;
  type Member = [decorators: Any, kind: number, name: string | symbol, ...privateParts: Any[]];
  const KINDS = ["field", "accessor", "method", "getter", "setter"];
  const METADATA = Symbol.for("Symbol.metadata");

  function checked(value: Any, what: string): Any {
    if (value !== undefined && typeof value !== "function") {
      throw new TypeError(`${what} must be a function or undefined`);
    }
    return value;
  }

  const runAll = (initializers: Any[]) => (self: object) => {
    for (const initializer of initializers) initializer.call(self);
    return self;
  };

  /** Decorates one member, and gives the functions through which the lowered class uses it. */
  function decorateMember(owner: Any, member: Member, context: object, extras: Any[]): Any[] {
    const [decorators, code, name, first, second] = member;
    const kind = KINDS[code % KINDS.length];
    const isPrivate = member.length > 3;
    const slot = ({ method: "value", getter: "get", setter: "set" } as Any)[kind];
    const own = slot ? { [slot]: first } : { get: first, set: second };
    const shape: Any = isPrivate ? own : kind === "field" ? {} : Object.getOwnPropertyDescriptor(owner, name);
    const read = (self: Any) => !isPrivate ? self[name] : shape.value ?? shape.get.call(self);
    const write = (self: Any, value: unknown) => void (isPrivate ? shape.set.call(self, value) : self[name] = value);
    const access = { ...kind !== "setter" && { get: read }, ...(!slot || kind === "setter") && { set: write } };
    const initializers: Any[] = [];
    const fieldExtras: Any[] = [];
    for (const decorator of [decorators].flat().reverse()) {
      const current = slot ? shape[slot] : kind === "field" ? undefined : { get: shape.get, set: shape.set };
      const result = decorator(current, {
        ...context,
        kind,
        name: isPrivate ? `#${String(name)}` : name,
        private: isPrivate,
        access,
        addInitializer: (extra: Any) => void (kind === "field" ? fieldExtras : extras).push(extra),
      });
      if (slot) shape[slot] = checked(result, "A decorator's result") ?? current;
      else if (kind === "field") initializers.push(checked(result, "A decorator's result"));
      else if (result !== undefined) {
        shape.get = checked(result.get, "get") ?? shape.get;
        shape.set = checked(result.set, "set") ?? shape.set;
        initializers.push(checked(result.init, "init"));
      }
    }
    if (!isPrivate && kind !== "field") Object.defineProperty(owner, name, shape);
    const initialize = (self: object, value: unknown) => {
      for (const each of initializers) value = each ? each.call(self, value) : value;
      runAll(fieldExtras)(self);
      return value;
    };
    const ifPrivate = { field: [], accessor: [read, write], method: [shape.value], getter: [read], setter: [write] };
    return [...slot ? [] : [initialize], ...isPrivate ? (ifPrivate as Any)[kind] : []];
  }

  return function decorate(target: Any, members: Member[], classDecorators: Any[], parent?: Any) {
    const metadata = Object.create(parent?.[METADATA] ?? null);
    const publish = (on: object) => Object.defineProperty(on, METADATA, { value: metadata, configurable: true });
    // For instances, then for the class. The lowered code expects each only if such a member exists.
    const extras: (Any[] | undefined)[] = [undefined, undefined];
    const memberParts = members.flatMap((member) => {
      const isStatic = member[1] >= KINDS.length;
      const list = member[1] % KINDS.length ? extras[Number(isStatic)] ??= [] : [];
      return decorateMember(isStatic ? target : target.prototype, member, { static: isStatic, metadata }, list);
    });
    if (!classDecorators.length) publish(target);
    return {
      e: [...memberParts, ...extras.flatMap((list) => list ? [runAll(list)] : [])],
      get c() {
        const classExtras: Any[] = [];
        const addInitializer = (extra: Any) => void classExtras.push(extra);
        const decorated = classDecorators.reduceRight((current, decorator) => {
          const context = { kind: "class", name: target.name, metadata, addInitializer };
          return checked(decorator(current, context), "A decorator's result") ?? current;
        }, target);
        return [publish(decorated), () => runAll(classExtras)(decorated)];
      },
    };
  };
}
