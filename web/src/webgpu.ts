// The parts of WebGPU that gpu.ts uses. They are not global, so they clash with nobody's.

export interface Limits {
  maxBufferSize: number;
  maxStorageBufferBindingSize: number;
  maxStorageBuffersPerShaderStage: number;
  maxComputeInvocationsPerWorkgroup: number;
  maxComputeWorkgroupSizeX: number;
  maxComputeWorkgroupStorageSize: number;
  maxComputeWorkgroupsPerDimension: number;
}

export interface Adapter {
  info?: { vendor: string; architecture: string; description: string; isFallbackAdapter?: boolean };
  isFallbackAdapter?: boolean;
  limits: Limits;
  requestDevice(descriptor: { requiredLimits: Partial<Limits> }): Promise<Device>;
}

export interface Entry {
  requestAdapter(options: { powerPreference: "high-performance" }): Promise<Adapter | null>;
}

export interface Buffer {
  mapAsync(mode: number, offset: number, size: number): Promise<void>;
  getMappedRange(offset: number, size: number): ArrayBuffer;
  unmap(): void;
}

export interface Texture {
  width: number;
  createView(descriptor: { dimension: "2d-array" }): object;
}

export interface Pipeline {
  getBindGroupLayout(index: number): object;
}

export interface Pass {
  setPipeline(pipeline: Pipeline): void;
  setBindGroup(index: number, group: object): void;
  dispatchWorkgroups(x: number, y: number): void;
  end(): void;
}

type BufferTexels = { buffer: Buffer; offset: number; bytesPerRow: number; rowsPerImage: number };
type TextureTexels = { texture: Texture; origin: number[] };

export interface Encoder {
  beginComputePass(): Pass;
  copyBufferToBuffer(from: Buffer, fromOffset: number, to: Buffer, toOffset: number, size: number): void;
  copyBufferToTexture(from: BufferTexels, to: TextureTexels, size: number[]): void;
  copyTextureToBuffer(from: TextureTexels, to: BufferTexels, size: number[]): void;
  clearBuffer(buffer: Buffer, offset: number, size: number): void;
  finish(): object;
}

export type ErrorFilter = "out-of-memory" | "internal" | "validation";

export interface Device {
  limits: Limits;
  lost: Promise<{ message: string }>;
  queue: {
    submit(commands: object[]): void;
    writeBuffer(buffer: Buffer, offset: number, data: Uint8Array): void;
  };
  createBuffer(descriptor: { usage: number; size: number }): Buffer;
  createTexture(descriptor: { usage: number; size: number[]; format: string }): Texture;
  createShaderModule(descriptor: { code: string }): object;
  createComputePipeline(descriptor: { layout: "auto"; compute: { module: object; entryPoint: string } }): Pipeline;
  createBindGroup(descriptor: { layout: object; entries: { binding: number; resource: object }[] }): object;
  createCommandEncoder(): Encoder;
  pushErrorScope(filter: ErrorFilter): void;
  popErrorScope(): Promise<{ message: string } | null>;
  destroy(): void;
}
