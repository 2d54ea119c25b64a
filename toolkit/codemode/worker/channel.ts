// Frames to and from the host, as docs/protocol.md describes them. Reads block: that is the fastest way to wake, and
// the worker has nothing else to wait for.

import { Buffer } from "node:buffer";

export const PROTOCOL_VERSION = 1;
export const MAX_MESSAGE_BYTES = 8 * 1024 * 1024;
export const FromHost = {
  tools: 1,
  strip: 2,
  run: 3,
  text: 4,
  json: 5,
  error: 6,
  query: 7,
  textAsData: 8,
  abandon: 9,
} as const;
export const ToHost = { ready: 1, answer: 2, calls: 3, console: 4, value: 5, failure: 6 } as const;

const HEADER_BYTES = 9;
const BUFFER_BYTES = 256 * 1024;
// No character takes more than three bytes of UTF-8.
const PIECE_CHARACTERS = Math.floor((BUFFER_BYTES - HEADER_BYTES) / 3);
// Its pages cost memory only once a frame has reached them.
const INPUT_BYTES = 2 * 1024 * 1024;

export interface Frame {
  kind: number;
  id: number;
  text: string;
}

export class Channel {
  #reader: { readSync(into: Uint8Array): number | null };
  #writer: { writeSync(from: Uint8Array): number };
  #usualInput = new Uint8Array(INPUT_BYTES);
  #input = this.#usualInput;
  #inputView = new DataView(this.#input.buffer);
  #start = 0;
  #end = 0;
  #output = new Uint8Array(BUFFER_BYTES);
  #outputView = new DataView(this.#output.buffer);
  #encoder = new TextEncoder();
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  /** Uses the FIFOs in `folder`, or the standard streams without one. */
  constructor(folder: string | undefined) {
    this.#reader = folder ? Deno.openSync(`${folder}/in`, { read: true }) : Deno.stdin;
    this.#writer = folder ? Deno.openSync(`${folder}/out`, { write: true }) : Deno.stdout;
  }

  /** Whether `receive` would return without waiting. */
  get hasFrame(): boolean {
    return this.#end - this.#start >= this.#bytesNeeded();
  }

  receive(): Frame {
    while (!this.hasFrame) this.#read();
    const start = this.#start;
    this.#start += this.#bytesNeeded();
    return {
      kind: this.#input[start + 4],
      id: this.#inputView.getUint32(start + 5, true),
      text: this.#decoder.decode(this.#input.subarray(start + HEADER_BYTES, this.#start)),
    };
  }

  send(kind: number, text: string): void {
    if (text.length <= PIECE_CHARACTERS) {
      const { written } = this.#encoder.encodeInto(text, this.#output.subarray(HEADER_BYTES));
      return this.#write(this.#withHeader(kind, written, written));
    }
    // In pieces through one buffer: a fresh one of megabytes costs more in page faults than the encoding does.
    this.#write(this.#withHeader(kind, Buffer.byteLength(text), 0));
    for (let start = 0, end; start < text.length; start = end) {
      end = start + PIECE_CHARACTERS;
      if (text.codePointAt(end - 1)! > 0xffff) end--;
      const { written } = this.#encoder.encodeInto(text.slice(start, end), this.#output);
      this.#write(this.#output.subarray(0, written));
    }
  }

  #withHeader(kind: number, length: number, bytesInPlace: number): Uint8Array {
    this.#outputView.setUint32(0, length, true);
    this.#output[4] = kind;
    return this.#output.subarray(0, HEADER_BYTES + bytesInPlace);
  }

  #write(bytes: Uint8Array): void {
    let sent = this.#writer.writeSync(bytes);
    while (sent < bytes.length) sent += this.#writer.writeSync(bytes.subarray(sent));
  }

  #bytesNeeded(): number {
    const hasHeader = this.#end - this.#start >= HEADER_BYTES;
    return HEADER_BYTES + (hasHeader ? this.#inputView.getUint32(this.#start, true) : 0);
  }

  #read(): void {
    const needed = this.#bytesNeeded();
    if (this.#start > 0 || needed > this.#input.length) {
      // A large frame gets a buffer of its own, so that an idle Session does not keep megabytes.
      const next = needed > INPUT_BYTES ? new Uint8Array(needed) : this.#usualInput;
      if (this.#end > this.#start) next.set(this.#input.subarray(this.#start, this.#end));
      this.#end -= this.#start;
      this.#start = 0;
      if (next !== this.#input) this.#inputView = new DataView(next.buffer);
      this.#input = next;
    }
    const count = this.#reader.readSync(this.#end ? this.#input.subarray(this.#end) : this.#input);
    if (count === null) Deno.exit(0);
    this.#end += count;
  }
}
