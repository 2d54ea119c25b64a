// Turns a Cell's TypeScript into JavaScript with Deno's own compiler. Nothing here runs the Cell.

import { stripTypeScriptTypes } from "node:module";

/** Without `mappings`, positions in `code` are those of the source. Empty `mappings` mean that they are lost. */
export type Stripped = { code: string; mappings?: string } | { error: string; line?: number; column?: number };

const BLANKED_CONST = "\u2004\u2000\u2003\u2001\u2002";
const SOURCE_MAP = "\n//# sourceMappingURL=data:application/json;base64,";

/** `thorough` skips the fast mode, whose errors have no position. */
export async function strip(source: string, thorough: boolean): Promise<Stripped> {
  if (!thorough) {
    try {
      const code = stripTypeScriptTypes(source);
      if (!changesPrecedence(source, code) && !mayHaveDecorators(code)) return { code };
    } catch {
      // Enums, namespaces and the like need the full transform, which also explains real errors.
    }
  }
  try {
    return await transform(source);
  } catch (error) {
    const text = String((error as Error).message);
    const position = /stripTypeScriptTypes\.ts:(\d+):(\d+)/.exec(text);
    const message = text.split("\n")[0].replace(/\. Expected an identifier, .*| at (file|blob):.*/, "");
    return { error: message, ...position && { line: Number(position[1]), column: Number(position[2]) } };
  }
}

async function transform(source: string): Promise<Stripped> {
  // A `const enum` would be inlined and dropped, leaving nothing for later Cells. Where the words stood in a string,
  // the blanks come out again and are turned back.
  const keepingEnums = source.replace(/\bconst(?=\s+enum\b)/g, BLANKED_CONST);
  const output = stripTypeScriptTypes(keepingEnums, { mode: "transform", sourceMap: true })
    .replaceAll(BLANKED_CONST, "const");
  if (endsInsideComment(source)) return { error: "SyntaxError: Unterminated comment" };
  const at = output.lastIndexOf(SOURCE_MAP);
  if (at < 0) return { code: output, mappings: "" };
  const code = output.slice(0, at);
  const lowered = mayHaveDecorators(code) && await lowerDecorators(code);
  if (lowered) return { code: lowered, mappings: "" };
  return { code, mappings: JSON.parse(atob(output.slice(at + SOURCE_MAP.length).trim())).mappings };
}

/** Blanking `as number` turns `(1 + 1 as number) * 2`, written without the brackets, into `1 + 1 * 2`. */
function changesPrecedence(source: string, code: string): boolean {
  const operator = /\s*[-+*/%<>]/y;
  for (const { index } of source.matchAll(/\b(?:as|satisfies)\b/g)) {
    operator.lastIndex = index;
    if (operator.test(code)) return true;
  }
  return false;
}

/** The transform drops an unterminated comment, and with it whatever the writer meant to follow. */
function endsInsideComment(source: string): boolean {
  if (source.lastIndexOf("/*") <= source.lastIndexOf("*/")) return false;
  return !stripTypeScriptTypes(`${source}\n;lastLine`, { mode: "transform" }).includes("lastLine;");
}

function mayHaveDecorators(code: string): boolean {
  return /(?:^|[\s({=])@[\w$(]|\baccessor\s/m.test(code);
}

/**
 * Only Deno's module loader lowers decorators and `accessor`. The module throws in its first statement, so all that
 * happens is that its hoisted functions come out as text. `code` is the compiler's own output, so its brackets balance.
 */
async function lowerDecorators(code: string): Promise<string | undefined> {
  const helpers = ["applyDecs2203RFactory", "_apply_decs_2203_r", "_identity", "_to_primitive", "_to_property_key"]
    .concat("_set_function_name", "_check_in_rhs", "_type_of");
  const functions = helpers.map((name) => `typeof ${name} === "function" ? ${name} : ""`);
  const module = `throw [__cell, ${functions}];\nasync function __cell() {\n${code}\n}`;
  const url = URL.createObjectURL(new Blob([module], { type: "application/typescript" }));
  const thrown = await import(url).catch((value) => value);
  URL.revokeObjectURL(url);
  if (!Array.isArray(thrown)) return undefined;
  const [cell, ...used] = thrown.map(String);
  const body = cell.slice(cell.indexOf("{") + 1, -1);
  return used.some(Boolean) || body.includes("#___private_") ? `${used.join("\n")}\n${body}` : undefined;
}
