// Evaluates the functions that web.py sends. In Node they come as lines on the standard input.

const ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** Lasts from one function to the next. */
const kept = {};

function encoded({ data, shape, dtype }) {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { data: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")), shape, dtype };
}

/** Gives the outputs, and those inputs that the model writes to. */
async function runEncoded(model, sent) {
  const infos = model.methods[0].inputs;
  const inputs = sent.map(({ data, shape }, i) => {
    const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
    return { data: new ARRAYS[infos[i].dtype](bytes.buffer), shape, dtype: infos[i].dtype };
  });
  const outputs = await model.run(inputs);
  return [outputs.map(encoded), inputs.map((input, i) => (infos[i].mutated ? encoded(input) : null))];
}

/** The code and message that a promise rejects with. */
const failureOf = (promise) =>
  promise.then(
    () => "it succeeded",
    (error) => `${error.name} ${error.code}: ${error.message}`,
  );

export async function answer(packageUrl, request) {
  const { load, RushlightError } = await import(packageUrl);
  const [source, args] = JSON.parse(request);
  const scope = { load, kept, runEncoded, failureOf };
  try {
    const made = new Function(...Object.keys(scope), `return ${source}`)(...Object.values(scope));
    return JSON.stringify({ value: await made(...args) });
  } catch (error) {
    const isOurs = error instanceof RushlightError;
    return JSON.stringify({ error: isOurs ? error.message : error.stack, is_ours: isOurs });
  }
}

if (globalThis.process?.argv) {
  const { createInterface } = await import("node:readline");
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(await answer(process.argv[2], line));
  }
}
