/** The Python process that holds the engine. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Incoming, Outgoing, Request } from "./protocol.ts";

const KEPT_STDERR = 4000;

export class Bridge {
  /** Why the process is gone, once it is. */
  failure?: Error;
  private child: ChildProcessWithoutNullStreams;
  private waiting = new Map<number, { resolve: (answer: never) => void; reject: (error: Error) => void }>();
  private lastId = 0;

  constructor(python: string, cwd: string, receive: (message: Incoming) => void, onEnd: () => void) {
    // Away from the project, whose files must never be imported. Detached, so that Ctrl-C is Pi's to handle.
    this.child = spawn(python, ["-P", "-m", "toolkit.server.pi_bridge", cwd], { cwd: "/", detached: true });
    let unfinished = "";
    let said = "";
    this.child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop()!;
      for (const line of lines) {
        if (this.failure) return;
        // A wrapper around Python may print before the bridge does.
        if (!line.startsWith('{"type":')) continue;
        const message = JSON.parse(line);
        if (message.type !== "answer") receive(message);
        else {
          this.waiting.get(message.id)?.resolve(message as never);
          this.waiting.delete(message.id);
        }
      }
    });
    this.child.stderr.setEncoding("utf8").on("data", (chunk: string) => said = (said + chunk).slice(-KEPT_STDERR));
    this.child.stdin.on("error", () => {}); // `close` follows, and says more.
    const ended = (why: string) => this.fail(why) && onEnd();
    this.child.on("error", (error) => ended(`Cannot start ${python}: ${error.message}. Run \`toolkit pi install\`.`));
    this.child.on("close", (code, signal) => {
      ended(said.trim().split("\n").pop() || `Its Python process ended (${signal ?? code}), and its Sessions with it.`);
    });
  }

  request<Answer>(request: Request): { id: number; answer: Promise<Answer> } {
    const id = ++this.lastId;
    const answer = new Promise<Answer>((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.waiting.set(id, { resolve, reject });
      this.write(JSON.stringify({ ...request, id }));
    });
    return { id, answer };
  }

  send(message: Outgoing): void {
    this.write(JSON.stringify(message));
  }

  /** `text` is what the message's `textBytes` announces. */
  write(json: string, text = ""): void {
    if (!this.failure) this.child.stdin.write(`${json}\n${text}`);
  }

  /** The process removes its containers when its input ends, which also happens if Pi is killed. Pi need not wait. */
  close(): void {
    this.fail("Pi's session ended.");
    for (const stream of [this.child.stdin, this.child.stdout, this.child.stderr]) stream.destroy();
    this.child.unref();
  }

  private fail(why: string): boolean {
    if (this.failure) return false;
    this.failure = new Error(why);
    for (const { reject } of this.waiting.values()) reject(this.failure);
    this.waiting.clear();
    return true;
  }
}
