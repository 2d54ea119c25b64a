// Runs in the guest realm: TextEncoder, TextDecoder, atob and btoa. Bytes cross the bridge as Latin-1 strings.

import type { Ask } from "./runtime.ts";

export function createEncoding(ask: Ask) {
  const ARGUMENTS_PER_CALL = 8192;
  let lastDecoderId = 0;

  function latin1Of(input: ArrayBufferLike | ArrayBufferView): string {
    if (!ArrayBuffer.isView(input) && !(input instanceof ArrayBuffer) && !(input instanceof SharedArrayBuffer)) {
      throw new TypeError("decode() takes an ArrayBuffer or a view of one");
    }
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    let text = "";
    for (let at = 0; at < bytes.length; at += ARGUMENTS_PER_CALL) {
      text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + ARGUMENTS_PER_CALL));
    }
    return text;
  }

  function askOr(error: (message: string) => Error, operation: string, text: unknown): string {
    const input = `${text}`;
    try {
      return ask(operation, input);
    } catch (cause) {
      throw error((cause as Error).message);
    }
  }
  const invalidCharacter = (message: string) => Object.assign(new Error(message), { name: "InvalidCharacterError" });

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    encode(text: unknown = ""): Uint8Array {
      const latin1 = unescape(encodeURIComponent(`${text}`.toWellFormed()));
      const bytes = new Uint8Array(latin1.length);
      for (let at = 0; at < bytes.length; at++) bytes[at] = latin1.charCodeAt(at);
      return bytes;
    }

    encodeInto(text: unknown, destination: Uint8Array): { read: number; written: number } {
      const bytes = this.encode(text);
      let written = Math.min(bytes.length, destination.length);
      while ((bytes[written] & 0xc0) === 0x80) written--; // Never half a character.
      const fitting = bytes.subarray(0, written);
      destination.set(fitting);
      return { read: decodeURIComponent(escape(latin1Of(fitting))).length, written };
    }
  }

  class TextDecoder {
    #id = String(++lastDecoderId);
    readonly encoding: string;
    readonly fatal: boolean;
    readonly ignoreBOM: boolean;

    constructor(label: unknown = "utf-8", options: TextDecoderOptions = {}) {
      this.encoding = askOr((message) => new RangeError(message), "encodingOf", label);
      this.fatal = Boolean(options.fatal);
      this.ignoreBOM = Boolean(options.ignoreBOM);
    }

    decode(input: ArrayBufferLike | ArrayBufferView = new Uint8Array(), options: TextDecodeOptions = {}): string {
      return ask("decode", this.#id, JSON.stringify({ ...this, stream: Boolean(options.stream) }), latin1Of(input));
    }
  }

  return {
    TextEncoder,
    TextDecoder,
    atob: (text: unknown) => askOr(invalidCharacter, "atob", text),
    btoa: (text: unknown) => askOr(invalidCharacter, "btoa", text),
  };
}
