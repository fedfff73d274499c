import { kindOf, messageOf, RushlightError } from "./errors.js";
import type { Runtime } from "./runtime.js";
import { copyOf, type Input, type MethodInfo, type Tensor, toTensor } from "./tensor.js";

/** In the method's order, by name, or the only one. */
export type Inputs = readonly Input[] | Readonly<Record<string, Input>> | Input;

export interface RunOptions {
  /** By default "forward", or the only one there is. */
  method?: string;
}

function invalid(message: string): RushlightError {
  return new RushlightError("invalid-argument", message);
}

function inOrder(inputs: Inputs, method: MethodInfo): readonly unknown[] {
  const names = method.inputs.map((input) => input.name);
  const expected = `expected ${names.length} input${names.length === 1 ? "" : "s"} (${names.join(", ")})`;
  const named = inputs as Record<string, unknown>;
  const isTensor = () => ArrayBuffer.isView(named.data) || Array.isArray(named.data);
  // An input that is itself called "data" looks like a tensor with no shape.
  if (kindOf(inputs) !== "Object" || (isTensor() && (!names.includes("data") || Array.isArray(named.shape)))) {
    const list = Array.isArray(inputs) ? inputs : [inputs];
    const hint = names.length === 1 && typeof list[0] === "number" ? "; pass its values as {data: [...]}" : "";
    if (list.length !== names.length) throw invalid(`${expected}, found ${list.length}${hint}`);
    return list;
  }
  const given = Object.keys(named);
  if (given.length !== names.length || !given.every((name) => names.includes(name))) {
    throw invalid(`${expected}, found ${given.length > 0 ? given.join(", ") : "none"}`);
  }
  return names.map((name) => named[name]);
}

/** A loaded `.rush` file. Calls that overlap are run in the order in which they were made. */
export class Model {
  #runtime?: Runtime;
  #ended = "the model has been disposed";
  #queue: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(
    runtime: Runtime,
    readonly methods: readonly MethodInfo[],
    /** The GPU's name, if it runs on one. */
    readonly device: string | undefined,
    /** Why the file's plan for the CPU took the place of its plan for the GPU, if it did. */
    readonly fallbackReason: string | undefined,
  ) {
    this.#runtime = runtime;
  }

  /** "cpu" is WebAssembly. */
  get backend(): "webgpu" | "cpu" {
    return this.device === undefined ? "cpu" : "webgpu";
  }

  /**
   * The outputs come as a flat list, and belong to the caller. The inputs may be changed as soon as
   * this returns, except for those that the model writes to.
   */
  async run(inputs: Inputs = [], options: RunOptions = {}): Promise<Tensor[]> {
    const index = this.#find(options.method);
    const infos = this.methods[index].inputs;
    const tensors = Array.from(inOrder(inputs, this.methods[index]), (input, i) => {
      const tensor = toTensor(input, infos[i]);
      return infos[i].mutated ? tensor : copyOf(tensor);
    });
    const writesBack = infos.map((info) => info.mutated);
    return this.#enqueue((runtime) => runtime.run(index, tensors, writesBack));
  }

  /** Puts the model's state back to what it was at export. */
  reset(): Promise<void> {
    return this.#enqueue((runtime) => runtime.reset());
  }

  /** Frees its memory, on the GPU too, once the calls that have been made are over. */
  dispose(): void {
    this.#queue = this.#queue.then(() => this.#end());
  }

  #end(): void {
    this.#runtime?.dispose();
    this.#runtime = undefined;
  }

  #find(name: string | undefined): number {
    const names = this.methods.map((method) => method.name);
    const own = names.length === 1 ? names : names.filter((each) => !each.startsWith("_"));
    const index = names.indexOf(name ?? (own.length === 1 ? own[0]! : "forward"));
    if (index >= 0) return index;
    throw invalid(`there is no method '${name ?? "forward"}'; expected one of: ${names.join(", ")}`);
  }

  #enqueue<T>(work: (runtime: Runtime) => Promise<T>): Promise<T> {
    const result = this.#queue.then(async () => {
      if (!this.#runtime) throw invalid(this.#ended);
      try {
        return await work(this.#runtime);
      } catch (error) {
        if (error instanceof RushlightError) throw error;
        // It was cut short in the middle of something, so nothing in it can be trusted.
        this.#ended = `the runtime has stopped (${messageOf(error)}); load the model again`;
        this.#end();
        throw new RushlightError("io", this.#ended);
      }
    });
    this.#queue = result.catch(() => undefined);
    return result;
  }
}
