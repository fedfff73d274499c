// Carries out the runtime's WebGPU calls (web/native/browser.cpp), and waits for their outcome.

import { messageOf, RushlightError } from "./errors.js";
import type { Memory } from "./memory.js";
import type { Buffer, Device, Encoder, ErrorFilter, Pass, Pipeline, Texture } from "./webgpu.js";

const MAP_FOR_READING = 0x1;
const COPIED_SAMPLED_AND_STORED = 0xf;
/** A cause comes before its consequences: whatever uses a failed allocation is invalid. */
const FILTERS: ErrorFilter[] = ["out-of-memory", "internal", "validation"];

export class Gpu {
  #device?: Device;
  #lost?: RushlightError;
  #objects = new Map<number, object>();
  #nextId = 1;
  #resources: object[] = [];
  #encoder?: Encoder;
  #pass?: Pass;
  #reads: Promise<void>[] = [];

  constructor(private readonly memory: Memory) {}

  attach(device: Device): void {
    this.#device = device;
    void device.lost.then(({ message }) => (this.#lost ??= lossOf(message)));
  }

  dispose(): void {
    this.#device?.destroy();
    this.#device = undefined;
  }

  /** Runs `work`, which may call the imports. Resolves once all that it asked to read has come. */
  async settle<T>(work: () => T): Promise<T> {
    const device = this.#device;
    if (!device) return work();
    if (this.#lost) throw this.#lost;
    for (const filter of [...FILTERS].reverse()) device.pushErrorScope(filter);
    const outcome = new Promise<T>((resolve) => resolve(work()));
    const scopes = FILTERS.map(() => device.popErrorScope().catch(() => null));
    const [, ...reads] = await Promise.allSettled([outcome, ...this.#reads.splice(0)]);
    const [memory, internal, validation] = await Promise.all(scopes);

    if (this.#lost) throw this.#lost;
    if (memory) {
      throw new RushlightError("out-of-memory", "out of GPU memory; use smaller inputs, or compile with --quantize");
    }
    const refusal = internal ?? validation;
    if (refusal) throw new RushlightError("unsupported", `WebGPU refused the model: ${refusal.message}`);
    // With no other error, only a loss that has yet to be announced keeps a buffer from mapping.
    for (const read of reads) if (read.status === "rejected") throw lossOf(messageOf(read.reason));
    return outcome;
  }

  readonly imports = {
    create_buffer: (usage: number, size: number) => this.#add(this.#gpu.createBuffer({ usage, size })),
    create_texture: (hasQuads: number, width: number, rows: number, layers: number) => {
      const format = hasQuads ? "rgba32uint" : "r32uint";
      const size = [width, rows, layers];
      return this.#add(this.#gpu.createTexture({ usage: COPIED_SAMPLED_AND_STORED, size, format }));
    },
    create_view: (texture: number) => this.#add(this.#get<Texture>(texture).createView({ dimension: "2d-array" })),
    create_pipeline: (wgsl: number, length: number) => {
      const module = this.#gpu.createShaderModule({ code: this.memory.text(wgsl, length) });
      return this.#add(this.#gpu.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "main" } }));
    },
    add_resource: (id: number, offset: number, size: number) => {
      this.#resources.push(size > 0 ? { buffer: this.#get(id), offset, size } : this.#get(id));
    },
    create_bind_group: (pipeline: number) => {
      const layout = this.#get<Pipeline>(pipeline).getBindGroupLayout(0);
      const entries = this.#resources.splice(0).map((resource, binding) => ({ binding, resource }));
      return this.#add(this.#gpu.createBindGroup({ layout, entries }));
    },
    release: (id: number) => {
      this.#get<{ destroy?(): void }>(id).destroy?.();
      this.#objects.delete(id);
    },
    write_buffer: (buffer: number, from: number, size: number) => {
      this.#gpu.queue.writeBuffer(this.#get(buffer), 0, this.memory.bytes(from, size));
    },
    copy_buffer: (from: number, fromOffset: number, to: number, toOffset: number, size: number) => {
      this.#outsidePass().copyBufferToBuffer(this.#get(from), fromOffset, this.#get(to), toOffset, size);
    },
    copy_texture: (
      isUpload: number,
      buffer: number,
      offset: number,
      bytesPerRow: number,
      texture: number,
      firstLayer: number,
      rows: number,
      layers: number,
    ) => {
      const linear = { buffer: this.#get<Buffer>(buffer), offset, bytesPerRow, rowsPerImage: rows };
      const tiled = { texture: this.#get<Texture>(texture), origin: [0, 0, firstLayer] };
      const size = [tiled.texture.width, rows, layers];
      if (isUpload) this.#outsidePass().copyBufferToTexture(linear, tiled, size);
      else this.#outsidePass().copyTextureToBuffer(tiled, linear, size);
    },
    clear_buffer: (buffer: number, size: number) => this.#outsidePass().clearBuffer(this.#get(buffer), 0, size),
    dispatch: (pipeline: number, bindGroup: number, x: number, y: number) => {
      this.#pass ??= this.#outsidePass().beginComputePass();
      this.#pass.setPipeline(this.#get(pipeline));
      this.#pass.setBindGroup(0, this.#get(bindGroup));
      this.#pass.dispatchWorkgroups(x, y);
    },
    submit: () => {
      this.#gpu.queue.submit([this.#outsidePass().finish()]);
      this.#encoder = undefined;
    },
    read_buffer: (buffer: number, to: number, size: number) => {
      this.#reads.push(this.#read(this.#get(buffer), to, size >>> 0));
    },
  };

  get #gpu(): Device {
    return this.#device as Device; // The runtime calls nothing until it has been given one.
  }

  #add(object: object): number {
    this.#objects.set(this.#nextId, object);
    return this.#nextId++;
  }

  #get<T extends object>(id: number): T {
    return this.#objects.get(id) as T;
  }

  #outsidePass(): Encoder {
    this.#pass?.end();
    this.#pass = undefined;
    return (this.#encoder ??= this.#gpu.createCommandEncoder());
  }

  async #read(buffer: Buffer, to: number, size: number): Promise<void> {
    await buffer.mapAsync(MAP_FOR_READING, 0, size);
    this.memory.bytes(to, size).set(new Uint8Array(buffer.getMappedRange(0, size)));
    buffer.unmap();
  }
}

function lossOf(detail: string): RushlightError {
  return new RushlightError("io", `the GPU was lost (${detail.trim() || "no reason given"}); load the model again`);
}
