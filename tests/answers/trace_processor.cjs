// usage: PERFETTO_ENGINE=FOLDER node trace_processor.cjs TRACE SQL...
//
// Loads TRACE into Perfetto's trace processor, and prints the rows of each query as a line of JSON.
// A query gives one column of text. FOLDER is part of Perfetto's web interface, whose engine is
// written for a browser's worker and talks through a message port, in the protobuf messages of
// Perfetto's trace_processor.proto.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const STREAM = { message: 1 };
const RPC = { sequence: 1, method: 2, data: 101, query: 103, appended: 201, answer: 203 };
const METHOD = { append: 1, finish: 2, query: 3 };
const QUERY = { sql: 1 };
const RESULT = { error: 2, batch: 3 };
const BATCH = { cellTypes: 1, texts: 5 };
const TEXT_CELL = 4;

function varint(number) {
  return number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)];
}

// Each field is a number and a value, which is an integer or bytes.
function encode(...fields) {
  return Buffer.concat(
    fields.flatMap(([number, value]) =>
      typeof value === "number"
        ? [Buffer.from([...varint(number << 3), ...varint(value)])]
        : [Buffer.from([...varint((number << 3) | 2), ...varint(value.length)]), value],
    ),
  );
}

// The bytes of every field with this number, in all of the messages.
function fieldsOf(messages, wanted) {
  const found = [];
  for (const message of messages) {
    let at = 0;
    const takeVarint = () => {
      const byte = message[at++];
      return byte >= 128 ? byte - 128 + 128 * takeVarint() : byte;
    };
    while (at < message.length) {
      const tag = takeVarint();
      if (tag % 8 === 0) {
        takeVarint();
        continue;
      }
      const size = { 1: 8, 5: 4 }[tag % 8] ?? takeVarint();
      if (tag >>> 3 === wanted) found.push(message.subarray(at, at + size));
      at += size;
    }
  }
  return found;
}

// Gives a function that makes one call, and gives the replies.
async function startEngine(folder) {
  const binary = new Uint8Array(fs.readFileSync(path.join(folder, "trace_processor.wasm")));
  const worker = vm.createContext({
    console: { log() {}, warn() {}, error: console.error },
    location: { href: "" },
    importScripts() {},
    XMLHttpRequest: class {
      response = binary.buffer;
      open() {}
      send() {}
    },
    ...{ performance, setTimeout, TextDecoder, TextEncoder, Uint8Array },
  });
  worker.self = worker;
  const source = fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8");
  vm.runInContext(source.replace("const wasmBridge =", "const wasmBridge = self.bridge ="), worker);
  await worker.bridge.whenInitialized;

  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.bridge.initialize(port);
  let sequence = 0;
  return (method, ...fields) => {
    const call = encode([RPC.sequence, sequence++], [RPC.method, method], ...fields);
    port.onmessage({ data: new Uint8Array(encode([STREAM.message, call])) });
    return fieldsOf([Buffer.concat(replies.splice(0))], STREAM.message);
  };
}

function checked(results) {
  const error = fieldsOf(results, RESULT.error).join("");
  if (error !== "") throw new Error(error);
  return results;
}

async function main(trace, ...queries) {
  const call = await startEngine(process.env.PERFETTO_ENGINE);
  checked(fieldsOf(call(METHOD.append, [RPC.data, fs.readFileSync(trace)]), RPC.appended));
  call(METHOD.finish);
  for (const sql of queries) {
    const replies = call(METHOD.query, [RPC.query, encode([QUERY.sql, Buffer.from(sql)])]);
    const batches = fieldsOf(checked(fieldsOf(replies, RPC.answer)), RESULT.batch);
    if (Buffer.concat(fieldsOf(batches, BATCH.cellTypes)).some((type) => type !== TEXT_CELL)) {
      throw new Error(`a cell is not text in: ${sql}`);
    }
    const rows = fieldsOf(batches, BATCH.texts).join("").split("\0").slice(0, -1);
    console.log(JSON.stringify(rows));
  }
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
