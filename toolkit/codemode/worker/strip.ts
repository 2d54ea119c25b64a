// Turns a Cell's TypeScript into JavaScript with Deno's own compiler. Nothing here runs the Cell.

import { stripTypeScriptTypes } from "node:module";

/** Without `mappings`, positions in `code` are those of the source. Empty `mappings` mean that they are lost. */
export type Stripped = { code: string; mappings?: string } | { error: string; line?: number; column?: number };

const BLANKED_CONST = "\u2004\u2000\u2003\u2001\u2002";
const LETTER_FOR_HASH = "\ua66e";
// Without one in the module, the loader leaves `accessor` as it is.
const ANY_DECORATOR = "@unused class Unused {}";
const BODY_STARTS = "__cell.starts;";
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
  // The transform would drop a `const enum`, which later Cells need, and the decorators of private methods. So both
  // go in disguised. Where the same text stood in a string, the disguise comes out again too, and is taken off.
  const disguised = source.replace(/\bconst(?=\s+enum\b)/g, BLANKED_CONST).replace(/#(?=[A-Za-z_$])/g, LETTER_FOR_HASH);
  const output = stripTypeScriptTypes(disguised, { mode: "transform", sourceMap: true })
    .replaceAll(BLANKED_CONST, "const").replaceAll(LETTER_FOR_HASH, "#");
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
 * happens is that its hoisted function comes out as text. `code` is the compiler's own output, so its brackets balance.
 */
async function lowerDecorators(code: string): Promise<string | undefined> {
  // As a declaration, a decorated class would be lowered to a binding of another name.
  const named = code.replace(/^@.*\n(?:[@ )\]}].*\n)*class ([^\s{]+)[^]*?^}$/gm, "let $1 = $&;");
  const module = `throw [__cell];\nasync function __cell() {\n${BODY_STARTS}\n${named}\n}\n${ANY_DECORATOR}`;
  const url = URL.createObjectURL(new Blob([module], { type: "application/typescript" }));
  const thrown = await import(url).catch((value) => value);
  URL.revokeObjectURL(url);
  const text = Array.isArray(thrown) ? String(thrown[0]) : "";
  if (!/_apply_decs_2203_r\(|#__\w+_\d+\b/.test(text)) return undefined;
  const start = text.indexOf(BODY_STARTS);
  const temporaries = text.slice(text.indexOf("{") + 1, start);
  // Beneath `with` they stay local to the Cell, so that a later Cell's cannot replace them.
  const helpers = "var _apply_decs_2203_r = __cell.decorate, _identity = function (value) { return value };";
  return `with ({}) { ${helpers} ${temporaries} }${text.slice(start + BODY_STARTS.length, -1)}`;
}
