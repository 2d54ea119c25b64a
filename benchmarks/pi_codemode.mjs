// Times scripts on Pi's codemode library, in its own process and with its tools in that process.
// Arguments: the library's entry file, and the scale. Each input line is a script, as JSON.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const { CodemodeSandbox } = await import(process.argv[2]);
const scale = Number(process.argv[3]);
const text = "0123456789abcde\n".repeat(Math.trunc(65536 * scale));
const records = Array.from({ length: Math.trunc(20_000 * scale) }, (_, i) => (
  { id: i, name: `item ${i}`, open: i % 2 === 0, score: i * 1.5 }
));
const handlers = { echo: ({ n }) => n, text: () => text, records: () => records, wait: ({ ms }) => sleep(ms, ms) };
const sandbox = new CodemodeSandbox({
  timeoutMs: 600_000,
  tools: Object.entries(handlers).map(([name, execute]) => ({ name, execute })),
});
for await (const line of createInterface({ input: process.stdin })) {
  const start = performance.now();
  const result = await sandbox.execute(JSON.parse(line));
  console.log(JSON.stringify([performance.now() - start, result.ok ? result.value : result.error]));
}
await sandbox.close();
