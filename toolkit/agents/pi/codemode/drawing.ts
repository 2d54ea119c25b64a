/** Draws the lines that Python made, in Pi's theme. */

import { existsSync } from "node:fs";
import { type ExtensionContext, highlightCode, type Theme, type ToolRenderers } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Line, Snapshot } from "./protocol.ts";

const KEY = "toolkit-codemode";
const SNAPSHOT_VERSION = 1;
const LANGUAGES = ["typescript", "json"];
const COLOURS = ["muted", "accent", "success", "warning", "error"] as const;

/** For text that did not come from Python just now: Pi's own errors, and whatever a session file holds. */
export function harmless(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

export function renderers(name: string): ToolRenderers {
  return {
    renderCall: (_input, theme) => view([[["CodeMode ", "title"], [name.replace("codemode_", ""), "muted"]]], theme),
    renderResult(result, { expanded }, theme, { isError }) {
      const snapshot = result.details as Snapshot | undefined;
      if (snapshot?.version !== SNAPSHOT_VERSION) {
        const text = result.content.map((block) => block.type === "text" ? block.text : "").join("").slice(0, 50_000);
        const lines = text.split("\n").map((line): Line => [[line, isError ? "error" : "plain"]]);
        return view(lines.slice(0, expanded ? 200 : 3), theme, expanded);
      }
      if (!expanded) return view(snapshot.collapsed, theme);
      const { spill } = snapshot;
      const note = spill ? [existsSync(spill.path) ? spill.present : spill.gone] : [];
      return view([...snapshot.expanded, ...note], theme, true);
    },
  };
}

export function showObserver(ctx: ExtensionContext, widget: Line[], footer: Line): void {
  if (ctx.mode !== "tui") return;
  const indented = widget.map((line): Line => [[" ", "plain"], ...line]);
  ctx.ui.setWidget(KEY, widget.length ? (_tui, theme) => view(indented, theme) : undefined);
  ctx.ui.setStatus(KEY, footer.length ? paint([footer], ctx.ui.theme)[0].join("") : undefined);
}

function view(lines: Line[], theme: Theme, wrap = false): Component {
  let drawn: { width: number; rows: string[] } | undefined;
  return {
    invalidate: () => drawn = undefined,
    render(width) {
      if (drawn?.width !== width) {
        const fit = (spans: string[]) => wrap ? wrapped(spans, width) : truncateToWidth(spans.join(""), width, "…");
        drawn = { width, rows: paint(lines, theme).flatMap(fit) };
      }
      return drawn.rows;
    },
  };
}

/** The first of two spans is a margin or a label, which the second wraps beside. */
function wrapped(spans: string[], width: number): string[] {
  const margin = visibleWidth(spans[0] ?? "");
  if (spans.length !== 2 || margin > width / 2) return wrapTextWithAnsi(spans.join(""), width);
  return wrapTextWithAnsi(spans[1], width - margin).map((row, index) => (index ? " ".repeat(margin) : spans[0]) + row);
}

function paint(lines: Line[], theme: Theme): string[][] {
  // Code is highlighted as a whole, since a comment or a template can span lines.
  const code = new Map(LANGUAGES.map((language) => {
    const texts = lines.flat().filter(([, style]) => style === language).map(([text]) => harmless(text));
    return [language, texts.length ? highlightCode(texts.join("\n"), language).reverse() : []];
  }));
  return lines.map((line) =>
    line.map(([text, style]) => {
      if (style === "title") return theme.fg("toolTitle", theme.bold(harmless(text)));
      return code.get(style)?.pop() ?? theme.fg(COLOURS.find((each) => each === style) ?? "text", harmless(text));
    })
  );
}
