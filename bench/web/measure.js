// Runs in the page. It takes turns between the model and the multiply-add loop.
async ({ model: url, inputs, turns }) => {
  const { load } = await import("/package/index.js");
  const { instance } = await WebAssembly.instantiateStreaming(fetch("/limit.wasm"));
  const model = await load(url);
  const tensors = await Promise.all(
    inputs.map(async ({ file, shape, isInteger }) => {
      const bytes = await (await fetch(file)).arrayBuffer();
      return { data: isInteger ? new BigInt64Array(bytes) : new Float32Array(bytes), shape };
    }),
  );
  const secondsOf = async (work) => {
    const start = performance.now();
    await work();
    return (performance.now() - start) / 1e3;
  };

  const ROUNDS = 10_000_000;
  const OPERATIONS_IN_ROUND = 96;
  // The engine optimises only what has been running for a while.
  const WARM_UP_TURNS = 3;
  const seconds = [];
  let flops = 0;
  let output;
  for (let turn = -WARM_UP_TURNS; turn < turns; turn++) {
    const loop = await secondsOf(() => instance.exports.multiply_add(ROUNDS, 0.5));
    flops = Math.max(flops, (ROUNDS * OPERATIONS_IN_ROUND) / loop);
    const call = await secondsOf(async () => ([output] = await model.run(tensors)));
    if (turn >= 0) seconds.push(call);
  }
  model.dispose();
  return { seconds, flops, output: Array.from(output.data) };
};
