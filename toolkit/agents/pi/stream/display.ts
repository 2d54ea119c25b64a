// Pi draws a model's words and arguments as they are. Escape sequences in them would lead out of the container to the
// operator's terminal, and could redraw a question. So they are spelt out on the screen; the model's text is unchanged.
import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, ToolRenderers } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";

const COLLAPSED_CHARACTERS = 100;
const COLLAPSED_LINES = 10;

/** Spells out control and invisible characters, so that the screen shows all that a text holds. */
export function visible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spelt);
}

export function guardDisplay(pi: ExtensionAPI): void {
  pi.registerMarkdownTransformer(harmless, {
    messageTypes: ["user", "assistant", "assistant-thinking", "custom", "summary"],
  });
  pi.registerToolRenderer((name, next) => {
    const [own, plain] = [next(), plainRenderers(harmless(name))];
    const [renderCall, renderResult] = [own?.renderCall ?? plain.renderCall, own?.renderResult ?? plain.renderResult];
    return {
      ...own,
      renderCall(given, theme, context) {
        const args = throughout(given);
        return renderCall(args, theme, { ...context, args });
      },
      renderResult(result, options, theme, context) {
        // A program's colours are dropped, as Pi does, since they are harmless and many.
        const content = result.content.map((block) =>
          block.type === "text" ? { ...block, text: harmless(stripVTControlCharacters(block.text)) } : block
        );
        const shown = { ...result, content, details: throughout(result.details) };
        return renderResult(shown, options, theme, { ...context, args: throughout(context.args) });
      },
    };
  });
}

function spelt(found: string): string {
  return `\\u{${found.codePointAt(0)!.toString(16)}}`;
}

/** Unlike `visible`, it keeps the joiners and marks that emoji and many scripts need. */
function harmless(text: string): string {
  return text.replaceAll("\r", "").replace(/(?![\n\t])\p{Cc}/gu, spelt);
}

function throughout<T>(value: T): T {
  if (typeof value === "string") return harmless(value) as T;
  if (Array.isArray(value)) return value.map(throughout) as T;
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [harmless(key), throughout(each)])) as T;
}

/** For a tool that has no look of its own, since Pi's default cannot be given other text. */
function plainRenderers(name: string): Required<Omit<ToolRenderers, "renderShell">> {
  return {
    renderCall(args, theme, { expanded }) {
      const given = Object.entries(args ?? {}).map(([key, value]) =>
        `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`
      );
      const rows = given.map((row) => {
        const start = row.split("\n", 1)[0].slice(0, COLLAPSED_CHARACTERS);
        return theme.fg("muted", expanded || start === row ? row : `${start}…`);
      });
      return new Text([theme.fg("toolTitle", theme.bold(name)), ...rows].join("\n"), 0, 0);
    },
    renderResult({ content }, { expanded }, theme) {
      const lines = content.flatMap((block) => block.type === "text" ? block.text.split("\n") : []);
      const rows = (expanded ? lines : lines.slice(0, COLLAPSED_LINES)).map((line) => theme.fg("toolOutput", line));
      if (rows.length < lines.length) rows.push(theme.fg("muted", `… +${lines.length - rows.length} more`));
      return new Text(rows.join("\n"), 0, 0);
    },
  };
}
