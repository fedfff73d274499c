// One instance of the WebAssembly runtime (web/native/exports.cpp), which holds one model.

import { DEVICE_CLASSES, type Found, openDevice } from "./adapter.js";
import { download, labelOf, type Source } from "./download.js";
import { ERROR_CODES, messageOf, RushlightError } from "./errors.js";
import { Gpu } from "./gpu.js";
import { Memory } from "./memory.js";
import { ARRAY_TYPES, bytesOf, DTYPES, elementCount, type MethodInfo, type Tensor } from "./tensor.js";

type ExportName =
  | ("_initialize" | "allocate" | "release" | "message")
  | ("load" | "set_seed" | "describe_program" | "start_on_cpu" | "start_on_gpu")
  | ("clear_inputs" | "add_input" | "run" | "describe_outputs")
  | ("is_suspended" | "resume" | "cancel" | "reset");
type Exports = Record<ExportName, (...numbers: number[]) => number> & { memory: WebAssembly.Memory };

export interface ProgramInfo {
  /** The GPU backend that its first plan needs, or empty. */
  deviceBackend: string;
  hasCpuPlan: boolean;
  methods: MethodInfo[];
}

/** An input's shape lies before its elements. This holds the highest rank, and keeps them aligned. */
const SHAPE_BYTES = 128;

const modules = new Map<Source, Promise<WebAssembly.Module>>();

async function compile(source: Source): Promise<WebAssembly.Module> {
  const bytes = await new Blob(await download(source)).arrayBuffer();
  return WebAssembly.compile(bytes).catch((error: unknown) => {
    const cause = `it is damaged, or this engine lacks WebAssembly SIMD (${messageOf(error)})`;
    throw new RushlightError("unsupported", `cannot compile the runtime, ${labelOf(source)}: ${cause}`);
  });
}

/** Each is compiled once, unless that fails. */
function moduleOf(source: Source): Promise<WebAssembly.Module> {
  const key = source instanceof URL ? source.href : source;
  const module = modules.get(key) ?? compile(source);
  modules.set(key, module);
  module.catch(() => modules.delete(key));
  return module;
}

/** The C library asks for the environment, which is empty, and prints only when it aborts. */
function systemCalls(memory: Memory): WebAssembly.ModuleImports {
  const NOT_SUPPORTED = 58;
  const environ_sizes_get = (...results: number[]) => {
    for (const address of results) memory.bytes(address, 4).fill(0);
    return 0;
  };
  return new Proxy({}, { get: (_, name) => (name === "environ_sizes_get" ? environ_sizes_get : () => NOT_SUPPORTED) });
}

export class Runtime {
  private constructor(
    private readonly exports: Exports,
    private readonly memory: Memory,
    private readonly gpu: Gpu,
  ) {}

  static async create(wasm: Source = new URL("./rushlight.wasm", import.meta.url)): Promise<Runtime> {
    const memory = new Memory();
    const gpu = new Gpu(memory);
    const imports = { gpu: gpu.imports, wasi_snapshot_preview1: systemCalls(memory) };
    const module = await moduleOf(wasm);
    try {
      const exports = (await WebAssembly.instantiate(module, imports)).exports as unknown as Exports;
      memory.source = exports.memory;
      exports._initialize();
      return new Runtime(exports, memory, gpu);
    } catch (error) {
      const isFull = error instanceof RangeError;
      const advice = isFull ? "dispose of models that are not in use" : `is ${labelOf(wasm)} this version's?`;
      const message = `cannot start the runtime (${messageOf(error)}); ${advice}`;
      throw new RushlightError(isFull ? "out-of-memory" : "unsupported", message);
    }
  }

  /** Checks all of the file, its weights too. */
  load(pieces: Uint8Array[], label: string): ProgramInfo {
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    this.#check(this.exports.load(this.#store(pieces, length), length), `${label}: `);
    const { number, text, list } = this.memory.record(this.exports.describe_program());
    const bound = (value: number) => (Number.isSafeInteger(value) ? value : Infinity);
    const dim = () => ({ min: number(), max: bound(number()), example: number() });
    const input = () => ({ name: text(), dtype: DTYPES[number()], mutated: number() !== 0, dims: list(dim) });
    const method = () => ({ name: text(), inputs: list(input) });
    return { deviceBackend: text(), hasCpuPlan: number() !== 0, methods: list(method) };
  }

  /** A negative seed wraps around, as in the other languages. */
  setSeed(seed: number): void {
    this.exports.set_seed(Math.floor(seed / 2 ** 32) >>> 0, seed >>> 0);
  }

  startOnCpu(): void {
    this.#check(this.exports.start_on_cpu());
  }

  async startOnGpu(found: Found): Promise<void> {
    const device = await openDevice(found);
    const { limits } = device;
    this.gpu.attach(device);
    const start = () =>
      this.exports.start_on_gpu(
        DEVICE_CLASSES.indexOf(found.kind),
        Number(found.kind === "software" && !/swiftshader/i.test(found.name)),
        limits.maxBufferSize,
        limits.maxStorageBufferBindingSize,
        limits.maxStorageBuffersPerShaderStage,
        Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
        limits.maxComputeWorkgroupStorageSize,
        limits.maxComputeWorkgroupsPerDimension,
      );
    try {
      this.#check(await this.gpu.settle(start));
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  /** Those inputs whose `writesBack` is set get what the model wrote to them. */
  async run(method: number, inputs: Tensor[], writesBack: boolean[]): Promise<Tensor[]> {
    const addresses: number[] = [];
    try {
      this.exports.clear_inputs();
      for (const { data, dtype, shape } of inputs) {
        const sizes = new BigInt64Array(SHAPE_BYTES / 8);
        sizes.set(shape.map(BigInt));
        const address = this.#store([bytesOf(sizes), bytesOf(data)], SHAPE_BYTES + data.byteLength);
        addresses.push(address);
        this.exports.add_input(address + SHAPE_BYTES, DTYPES.indexOf(dtype), address, shape.length);
      }
      await this.#proceed(() => this.exports.run(method));
      while (this.exports.is_suspended()) await this.#proceed(this.exports.resume);
      for (const [i, { data }] of inputs.entries()) {
        if (writesBack[i]) bytesOf(data).set(this.memory.bytes(addresses[i] + SHAPE_BYTES, data.byteLength));
      }
      return this.#outputs();
    } finally {
      for (const address of addresses) this.exports.release(address);
    }
  }

  reset(): Promise<void> {
    return this.#proceed(this.exports.reset);
  }

  dispose(): void {
    this.gpu.dispose();
  }

  async #proceed(step: () => number): Promise<void> {
    const code = await this.gpu.settle(step).catch((error: unknown) => {
      if (error instanceof RushlightError) this.exports.cancel();
      throw error;
    });
    this.#check(code);
  }

  #outputs(): Tensor[] {
    const { number, list } = this.memory.record(this.exports.describe_outputs());
    return list(() => {
      const [address, dtype, shape] = [number(), DTYPES[number()], list(number)];
      const data = new ARRAY_TYPES[dtype](elementCount(shape));
      bytesOf(data).set(this.memory.bytes(address, data.byteLength));
      return { data, shape, dtype };
    });
  }

  #store(pieces: Uint8Array[], length: number): number {
    const address = this.exports.allocate(length) >>> 0;
    if (address === 0) {
      throw new RushlightError("out-of-memory", `no room for ${length} bytes in WebAssembly's memory of 4 GiB at most`);
    }
    let end = address;
    for (const piece of pieces) {
      this.memory.bytes(end, piece.length).set(piece);
      end += piece.length;
    }
    return address;
  }

  #check(code: number, prefix = ""): void {
    if (code !== 0) throw new RushlightError(ERROR_CODES[code - 1], prefix + this.memory.text(this.exports.message()));
  }
}
