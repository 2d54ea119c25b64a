// The one outer function that the guest realm holds. It takes and gives only strings: any outer object would hand the
// guest the outer realm through its prototype.

import { Buffer } from "node:buffer";

export type Bridge = (operation: string, a: string, b: string, c: string) => string;

const URL_PARTS = [
  ...["href", "origin", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"],
] as (keyof URL)[];

export function createBridge(print: (line: string) => void): Bridge {
  const streaming = new Map<string, TextDecoder>();
  const partsOf = (url: URL) => JSON.stringify(Object.fromEntries(URL_PARTS.map((part) => [part, url[part]])));
  const operations: Record<string, (a: string, b: string, c: string) => string> = {
    print: (line) => (print(line), ""),
    utf8Length: (text) => String(Buffer.byteLength(text)),
    atob: (text) => atob(text),
    btoa: (text) => btoa(text),
    parseUrl: (url, hasBase, base) => partsOf(new URL(url, hasBase ? base : undefined)),
    changeUrl: (href, part, value) => partsOf(Object.assign(new URL(href), { [part]: value })),
    parseQuery: (query) => JSON.stringify([...new URLSearchParams(query)]),
    formatQuery: (pairs) => new URLSearchParams(JSON.parse(pairs)).toString(),
    encodingOf: (label) => new TextDecoder(label).encoding,
    decode(id, options, latin1Bytes) {
      const { encoding, fatal, ignoreBOM, stream } = JSON.parse(options);
      const decoder = streaming.get(id) ?? new TextDecoder(encoding, { fatal, ignoreBOM });
      if (stream) streaming.set(id, decoder);
      else streaming.delete(id);
      return decoder.decode(Buffer.from(latin1Bytes, "latin1"), { stream });
    },
  };
  // The first character says whether the rest is the result or an error's message.
  return (operation, a, b, c) => {
    if (typeof operation !== "string" || typeof a !== "string" || typeof b !== "string" || typeof c !== "string") {
      return "!The bridge takes only strings";
    }
    try {
      return `=${operations[operation](a, b, c)}`;
    } catch (error) {
      return `!${(error as Error).message}`;
    }
  };
}
