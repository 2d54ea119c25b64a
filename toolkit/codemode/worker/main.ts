// One Session's worker: gives up every permission, then runs the host's Cells one at a time.

import { setImmediate } from "node:timers";
import { createBridge } from "./bridge.ts";
import { Channel, type Frame, FromHost, PROTOCOL_VERSION, ToHost } from "./channel.ts";
import { createRealm } from "./realm.ts";
import { strip } from "./strip.ts";

const MIB = 1024 * 1024;
const NEARLY_FULL_BYTES = 256 * MIB;

let isAbandoned = false;
const channel = new Channel(Deno.args[0]);
const { runtime, compile, drain } = createRealm(createBridge((line) => channel.send(ToHost.console, line)));

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  // An error of this realm is the worker's own fault, and must not reach the guest.
  if (Object.prototype.isPrototypeOf.call(Promise.prototype, event.promise)) crash(String(event.reason));
  runtime.noteUnhandled(event.reason);
});
// A FinalizationRegistry callback can throw outside any promise.
addEventListener("error", (event) => event.preventDefault());

function crash(cause: string): never {
  console.error(cause);
  Deno.exit(70);
}

/** Revokes the two grants that opened the FIFOs, and returns what is still granted. */
function dropPermissions(): string[] {
  const names = ["read", "write", "net", "env", "sys", "run", "ffi", "import"] as const;
  const paths = ["in", "out"].map((name) => `${Deno.args[0]}/${name}`);
  for (const name of names) Deno.permissions.revokeSync({ name });
  const descriptors: Deno.PermissionDescriptor[] = [
    ...names.map((name) => ({ name })),
    ...(Deno.args[0] ? paths : []).flatMap((path) => [{ name: "read", path }, { name: "write", path }] as const),
  ];
  return descriptors.filter((each) => Deno.permissions.querySync(each).state === "granted").map((each) => each.name);
}

async function runCell(code: string, ordinal: number): Promise<[kind: number, text: string]> {
  let cell;
  try {
    cell = compile(code, `cell-${ordinal}`);
  } catch (error) {
    const { name, message } = error as Error;
    return [ToHost.failure, JSON.stringify({ code: "syntax", message: `${name}: ${message}` })];
  }
  isAbandoned = false;
  runtime.start(cell, ordinal, code.includes("$_"));
  for (;;) {
    drain();
    for (let calls; (calls = runtime.takeCalls());) channel.send(ToHost.calls, calls);
    if (runtime.isWaiting()) {
      if (isAbandoned) runtime.abandon();
      else do deliver(channel.receive()); while (channel.hasFrame);
      continue;
    }
    // Deno reports rejections that nobody handled only after a turn of its event loop.
    await new Promise((resolve) => setImmediate(resolve));
    drain();
    const outcome = runtime.finish();
    if (outcome !== undefined) return outcome[0] === "!" ? [ToHost.failure, outcome.slice(1)] : [ToHost.value, outcome];
  }
}

function deliver({ kind, id, text }: Frame): void {
  if (kind === FromHost.text) runtime.resolveText(id, text);
  else if (kind === FromHost.textAsData) runtime.resolveTextAsData(id, text);
  else if (kind === FromHost.json) runtime.resolveJson(id, text);
  else if (kind === FromHost.error) runtime.reject(id, text);
  else if (kind === FromHost.tools) runtime.setTools(text);
  else if (kind === FromHost.abandon) isAbandoned = true;
  else crash(`unexpected frame of kind ${kind}`);
}

/** Where a process limit refuses the memory that a container would be killed for, the Session ends all the same. */
function endIfOutOfMemory(failure: string): void {
  if (failure.includes("allocation failed") && Deno.memoryUsage().rss > NEARLY_FULL_BYTES) {
    crash("buffers out of memory");
  }
}

function freeHeapBytes(): number {
  if (Deno.memoryUsage().heapUsed > 24 * MIB) Reflect.get(globalThis, "__gc")();
  return 116 * MIB - Deno.memoryUsage().heapUsed;
}

async function serve(): Promise<never> {
  const granted = dropPermissions();
  channel.send(ToHost.ready, JSON.stringify({ protocol: PROTOCOL_VERSION, deno: Deno.version.deno, granted }));
  for (;;) {
    const frame = channel.receive();
    if (frame.kind === FromHost.run) {
      const [kind, text] = await runCell(frame.text, frame.id);
      if (kind === ToHost.failure) endIfOutOfMemory(text);
      channel.send(kind, text);
    } else if (frame.kind === FromHost.strip) {
      channel.send(ToHost.answer, JSON.stringify(await strip(frame.text, frame.id === 1)));
    } else if (frame.kind === FromHost.query) {
      channel.send(ToHost.answer, runtime.query(frame.text, frame.id === 1 ? freeHeapBytes() : 0));
    } else {
      deliver(frame);
    }
  }
}

serve();
