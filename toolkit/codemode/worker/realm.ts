// Builds the guest realm: a V8 context with the ECMAScript built-ins and the parts in guest/, and nothing of Deno.

import { types } from "node:util";
import vm from "node:vm";
import type { Bridge } from "./bridge.ts";
import { MAX_MESSAGE_BYTES } from "./channel.ts";
import { createBindings } from "./guest/bindings.ts";
import { createClone } from "./guest/clone.ts";
import { createConsole } from "./guest/console.ts";
import { createDecorators } from "./guest/decorators.ts";
import { createEncoding } from "./guest/encoding.ts";
import { createInspect } from "./guest/inspect.ts";
import { createSerializer } from "./guest/json.ts";
import { createRuntime, type Parts, type Runtime } from "./guest/runtime.ts";
import { createSnapshots } from "./guest/snapshot.ts";
import { createSurvey } from "./guest/survey.ts";
import { createTools } from "./guest/tools.ts";
import { createUrl } from "./guest/url.ts";

export interface Realm {
  runtime: Runtime;
  /** Evaluates the host's rewritten Cell to its function, without calling it. */
  compile(code: string, filename: string): unknown;
  /** Runs the guest's promise jobs until none is left. */
  drain(): void;
}

export function createRealm(bridge: Bridge): Realm {
  const context = vm.createContext(vm.constants.DONT_CONTEXTIFY, {
    codeGeneration: { strings: false, wasm: false },
    microtaskMode: "afterEvaluate",
  });
  const parts: Parts = {
    createBindings,
    createClone,
    createConsole,
    createDecorators,
    createEncoding,
    createInspect,
    createSerializer,
    createSnapshots,
    createSurvey,
    createTools,
    createUrl,
  };
  // Each part crosses as source text, so it must use nothing outside its own function. The built-ins become
  // parameters, which leaves a Cell free to declare its own `Map` or `JSON`.
  const builtIns = vm.runInContext("Object.getOwnPropertyNames(globalThis).join()", context).split(",")
    .filter((name: string) => name !== "eval" && name !== "undefined");
  const partsSource = Object.entries(parts).map(([name, part]) => `${name}: ${part}`).join();
  const start = vm.runInContext(
    `"use strict"; (({${builtIns}}) => (...outer) => (${createRuntime})({${partsSource}}, ...outer))(globalThis)`,
    context,
    { filename: "codemode" },
  );
  const nothing = new vm.Script("");
  return {
    runtime: start(bridge, types.isProxy, JSON.stringify(Deno.version), MAX_MESSAGE_BYTES),
    compile(code, filename) {
      refuseImports(code);
      return new vm.Script(code, { filename, lineOffset: -1 }).runInContext(context);
    },
    drain: () => nothing.runInContext(context),
  };
}

/**
 * `import()` would settle with an object of the outer realm. A keyword may not hold an escape while strings, comments
 * and property names may, so V8 itself tells the two apart.
 */
function refuseImports(code: string): void {
  if (!code.includes("import")) return;
  try {
    new vm.Script(code.replaceAll("import", "\\u0069mport"));
  } catch {
    new vm.Script(code);
    throw new SyntaxError("Cells cannot import modules. Use `tools` to reach anything outside the Cell");
  }
}
