import { escaped } from "../words";
import type { Facts } from "./format";
import { type Columns, Trace } from "./trace";

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const native = (Uint8Array as { fromBase64?: (text: string) => Uint8Array<ArrayBuffer> })
    .fromBase64;
  if (native) return native(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

function unpack(id: string): Response {
  const element = document.getElementById(id);
  if (!element) throw new Error(`it has no ${id}`);
  const packed = fromBase64(element.textContent ?? "");
  element.remove();
  const whole = new ReadableStream<BufferSource>({
    start(controller) {
      controller.enqueue(packed);
      controller.close();
    },
  });
  return new Response(whole.pipeThrough(new DecompressionStream("deflate")));
}

/** Fills the column with numbers of seven bits a byte, and gives the place after them. */
function readNumbers(bytes: Uint8Array, from: number, column: Float64Array | Uint32Array): number {
  let at = from;
  for (let item = 0; item < column.length; item++) {
    let byte = bytes[at++];
    let number = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = bytes[at++];
      number += (byte & 0x7f) * scale;
    }
    column[item] = number;
  }
  return at;
}

function readColumns(buffer: ArrayBuffer, facts: Facts): Columns {
  const bytes = new Uint8Array(buffer);
  const head = new Float64Array(2);
  let at = readNumbers(bytes, 0, head);
  const [count, beforeOrigin] = head;
  const [start, end, value] = [0, 1, 2].map(() => new Float64Array(count));
  const [type, thread, stack] = [0, 1, 2].map(() => new Uint32Array(count));
  for (const column of [start, end, type, thread, stack]) at = readNumbers(bytes, at, column);
  let time = -beforeOrigin;
  for (let item = 0; item < count; item++) {
    time += start[item];
    start[item] = time;
    end[item] += time;
  }
  // Each flags value is below 0x80, and so one byte.
  const flags = bytes.slice(at, at + count);
  at += count;

  const doubles = new DataView(buffer);
  const isCounter = facts.types.map((each) => each.kind === "counter");
  const one = new Float64Array(1);
  for (let item = 0; item < count; item++) {
    if (isCounter[type[item]]) {
      value[item] = doubles.getFloat64(at, true);
      at += 8;
    } else {
      at = readNumbers(bytes, at, one);
      value[item] = one[0];
    }
  }
  return { start, end, type, thread, stack, flags, value };
}

export async function loadTrace(): Promise<Trace> {
  const [json, items, text] = await Promise.all([
    unpack("facts").text(),
    unpack("items").arrayBuffer(),
    unpack("text").text(),
  ]);
  const facts: Facts = JSON.parse(json, (_, value: unknown) =>
    typeof value === "string" ? escaped(value) : value,
  );
  return new Trace(facts, readColumns(items, facts), text);
}
