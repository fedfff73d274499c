import { findAdapter } from "./adapter.js";
import { download, type DownloadOptions, labelOf, type Source } from "./download.js";
import { messageOf, RushlightError } from "./errors.js";
import { Model } from "./model.js";
import { type ProgramInfo, Runtime } from "./runtime.js";

export interface LoadOptions extends DownloadOptions {
  /**
   * "auto", the default, takes the file's plan for the GPU if it has one. If it has both, the CPU's
   * serves where there is no real GPU or the model does not start on it. The others insist.
   */
  backend?: "auto" | "webgpu" | "cpu";
  /** An integer that fixes the random operators. By default each load draws its own. */
  seed?: number;
  /** Where rushlight.wasm is, if not beside this module. */
  wasm?: Source;
}

/** Returns the GPU's name. */
async function startOnGpu(runtime: Runtime, program: ProgramInfo, mayDecline: boolean): Promise<string> {
  if (program.deviceBackend === "") {
    const advice = "compile with --backend webgpu, and with --no-fallback if the model is small";
    throw new RushlightError("unsupported", `the file has no steps on the GPU; ${advice}`);
  }
  if (program.deviceBackend !== "webgpu") {
    throw new RushlightError("unsupported", `expected a file for webgpu, found one for ${program.deviceBackend}`);
  }
  const found = await findAdapter();
  if (mayDecline && found.kind === "software") {
    throw new RushlightError("unsupported", `${found.name} is a software GPU, which is slower than the CPU's kernels`);
  }
  await runtime.startOnGpu(found);
  return found.name;
}

async function prepare(source: Source, options: LoadOptions): Promise<Model> {
  const { backend = "auto", seed = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER) } = options;
  if (!Number.isSafeInteger(seed)) {
    throw new RushlightError("invalid-argument", `seed: expected an integer, found ${seed}`);
  }
  if (!["auto", "webgpu", "cpu"].includes(backend)) {
    throw new RushlightError("invalid-argument", `backend: expected auto, webgpu or cpu, found ${backend}`);
  }
  const [runtime, pieces] = await Promise.all([Runtime.create(options.wasm), download(source, options)]);
  if (options.signal?.aborted) throw options.signal.reason;
  const program = runtime.load(pieces.splice(0), labelOf(source));
  runtime.setSeed(seed);

  let fallbackReason: string | undefined;
  if (backend === "webgpu" || (backend === "auto" && program.deviceBackend !== "")) {
    const mayFallBack = backend === "auto" && program.hasCpuPlan;
    try {
      return new Model(runtime, program.methods, await startOnGpu(runtime, program, mayFallBack), undefined);
    } catch (error) {
      const code = error instanceof RushlightError ? error.code : "unsupported";
      const advice = backend === "auto" ? "; compile with --backend webgpu,cpu to run on the CPU instead" : "";
      if (!mayFallBack) throw new RushlightError(code, `${labelOf(source)}: ${messageOf(error)}${advice}`);
      fallbackReason = messageOf(error);
    }
  }
  runtime.startOnCpu();
  return new Model(runtime, program.methods, undefined, fallbackReason);
}

/** Downloads a `.rush` file, checks all of it, and makes it ready to run. */
export function load(source: Source, options: LoadOptions = {}): Promise<Model> {
  return new Promise((resolve, reject) => {
    const { signal } = options;
    if (signal?.aborted) return reject(signal.reason);
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    void prepare(source, options)
      .then((model) => (signal?.aborted ? model.dispose() : resolve(model)), reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
