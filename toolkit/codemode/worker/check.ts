// The type checker's worker: hands each program to a fresh `deno check`. It belongs to no Session and runs no Cell.

import { Channel, FromHost, ToHost } from "./channel.ts";
import { strip } from "./strip.ts";

const MAX_OUTPUT_CHARACTERS = 2_000_000;
const HEAP_MIB = 320;
const CONFIG = {
  compilerOptions: {
    lib: ["esnext"],
    types: [],
    strict: false,
    noImplicitOverride: false,
    useUnknownInCatchVariables: false,
    allowUnreachableCode: true,
    allowUnusedLabels: true,
  },
  // `deno check` asks no permission before it reads an import. Every file's URL begins with this, and is blocked.
  imports: { "file:///": null },
  nodeModulesDir: "none",
  lock: false,
};

const [scratch, fifos] = Deno.args;
const channel = new Channel(fifos);

async function check(program: string): Promise<{ passed: boolean; output: string }> {
  Deno.writeTextFileSync(`${scratch}/cell.ts`, program);
  const child = new Deno.Command(Deno.execPath(), {
    args: [
      ...["check", "--quiet", "--config=deno.json", "--no-remote", "--no-npm", "--deny-import"],
      `--v8-flags=--max-old-space-size=${HEAP_MIB}`,
      "cell.ts",
    ],
    cwd: scratch,
    // The cache keeps the compiled TypeScript compiler, which spares each later check a third of its time.
    env: { DENO_DIR: `${scratch}/cache`, DENO_NO_PACKAGE_JSON: "1" },
    stdin: "null",
    stdout: "null",
    stderr: "piped",
  }).spawn();
  let output = "";
  for await (const text of child.stderr.pipeThrough(new TextDecoderStream())) {
    if (output.length < MAX_OUTPUT_CHARACTERS) output += text;
  }
  const { success } = await child.status;
  Deno.removeSync(`${scratch}/cell.ts`);
  return { passed: success, output };
}

Deno.writeTextFileSync(`${scratch}/deno.json`, JSON.stringify(CONFIG));
channel.send(ToHost.ready, "");
for (;;) {
  const { kind, id, text } = channel.receive();
  channel.send(ToHost.answer, JSON.stringify(await (kind === FromHost.strip ? strip(text, id === 1) : check(text))));
}
