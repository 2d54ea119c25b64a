// Calls into a Python process, by the protocol of toolkit/agents/wire.py.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Launch } from "./launch.ts";

export interface CallOptions {
  signal?: AbortSignal;
  onOutput?: (output: string) => void;
}

interface Call extends CallOptions {
  resolve: (result: unknown) => void;
  reject: (error: Error) => void;
}

export class Python {
  ended = false;
  #child: ChildProcessWithoutNullStreams;
  #calls = new Map<number, Call>();
  #nextId = 0;

  constructor(launch: Launch, module: string) {
    // Detached, so that a closed terminal leaves it time to clean up. It ends when its input does.
    const args = ["-P", "-m", `toolkit.agents.${module}`, launch.path];
    this.#child = spawn(launch.variables.TOOLKIT_PYTHON, args, { cwd: "/", detached: true });
    let said = "";
    this.#child.stderr.on("data", (data) => said = (said + data).slice(-4000));
    this.#child.stdin.on("error", () => {}); // "close" gives the cause.
    this.#child.on("error", (error) => this.#end(error.message));
    this.#child.on("close", (code, signal) => this.#end(said.trim() || `Python ended (${signal ?? code})`));
    createInterface({ input: this.#child.stdout }).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  async call<T>(op: string, input: object, options: CallOptions = {}): Promise<T> {
    if (options.signal?.aborted) throw new Error("aborted");
    const id = this.#nextId++;
    const cancel = () => this.#send({ id, cancel: true });
    options.signal?.addEventListener("abort", cancel, { once: true });
    try {
      return await new Promise<unknown>((resolve, reject) => {
        this.#calls.set(id, { ...options, resolve, reject });
        this.#send({ id, op, input });
      }) as T;
    } finally {
      this.#calls.delete(id);
      options.signal?.removeEventListener("abort", cancel);
    }
  }

  close(): void {
    this.#child.stdin.end();
  }

  #send(message: object): void {
    this.#child.stdin.write(JSON.stringify(message) + "\n");
  }

  #receive(message: { id: number; output?: string; error?: string; result?: unknown }): void {
    const call = this.#calls.get(message.id);
    if (message.output !== undefined) call?.onOutput?.(message.output);
    else if (message.error !== undefined) call?.reject(new Error(message.error));
    else call?.resolve(message.result);
  }

  #end(cause: string): void {
    this.ended = true;
    for (const call of this.#calls.values()) call.reject(new Error(cause));
  }
}

const COMPANION = Symbol.for("toolkit.stream.companion");

/** One for the life of Pi, which loads its extensions anew for each session. */
export function companion(launch: Launch): Python {
  const shared = globalThis as { [COMPANION]?: Python };
  if (!shared[COMPANION] || shared[COMPANION].ended) shared[COMPANION] = new Python(launch, "companion");
  return shared[COMPANION];
}
