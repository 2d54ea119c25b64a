// Runs in the guest realm: `console`. Each line goes to the host at once, so that it survives a timeout.

import type { Inspect } from "./inspect.ts";
import type { Ask } from "./runtime.ts";

export function createConsole(ask: Ask, inspect: Inspect) {
  const MAX_LINES = 1000;
  const MAX_CHARACTERS = 50_000;
  const { stringify } = JSON;
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();
  let lines = 0;
  let characters = 0;
  let dropped = 0;

  const show = (value: unknown) => typeof value === "string" ? value : inspect(value);

  function format(values: unknown[]): string {
    if (typeof values[0] !== "string" || values.length < 2) return values.map(show).join(" ");
    const rest = values.slice(1);
    const first = values[0].replace(/%([sdifoOjc%])/g, (whole, letter) => {
      if (letter === "%") return "%";
      if (!rest.length) return whole;
      const value = rest.shift();
      return letter === "c" ? "" : show(value);
    });
    return [first, ...rest.map(show)].join(" ");
  }

  function log(...values: unknown[]): void {
    if (lines >= MAX_LINES || characters >= MAX_CHARACTERS) {
      dropped++;
      return;
    }
    const whole = format(values);
    const room = MAX_CHARACTERS - characters;
    const line = whole.length > room ? `${whole.slice(0, room)}… ${whole.length - room} more characters` : whole;
    lines++;
    characters += line.length;
    ask("print", stringify(line));
  }

  const logElapsed = (label = "default") => log(`${label}: ${Date.now() - (timers.get(label) ?? NaN)} ms`);
  const console = {
    ...Object.fromEntries(["log", "info", "debug", "warn", "error", "trace", "dirxml"].map((name) => [name, log])),
    dir: (value: unknown) => log(value),
    table: (value: unknown) => log(value),
    assert: (holds: unknown, ...values: unknown[]) => holds ? undefined : log("Assertion failed", ...values),
    count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
    countReset: (label = "default") => void counts.delete(label),
    time: (label = "default") => void timers.set(label, Date.now()),
    timeLog: logElapsed,
    timeEnd: logElapsed,
    group: log,
    groupCollapsed: log,
    groupEnd() {},
    clear() {},
  };

  return {
    console,
    reset(): void {
      lines = characters = dropped = 0;
    },
    finish(): void {
      if (dropped) ask("print", stringify(`… ${dropped} more lines were not kept`));
    },
  };
}
