// Finds the browser's GPU.

import { messageOf, RushlightError } from "./errors.js";
import type { Adapter, Device, Entry } from "./webgpu.js";

/** In the order of the runtime's DeviceClass. */
export const DEVICE_CLASSES = ["discrete", "integrated", "software"] as const;

export interface Found {
  adapter: Adapter;
  name: string;
  kind: typeof DEVICE_CLASSES[number];
}

export async function findAdapter(): Promise<Found> {
  const entry = (globalThis.navigator as { gpu?: Entry } | undefined)?.gpu;
  if (!entry) {
    const cause = globalThis.isSecureContext === false ? ": it needs a page served over HTTPS" : " here";
    throw new RushlightError("unsupported", `there is no WebGPU${cause}`);
  }
  const adapter = await entry.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new RushlightError("unsupported", "WebGPU has no adapter for this machine's GPU");
  const { vendor = "", architecture = "", description = "", isFallbackAdapter } = adapter.info ?? {};
  const name = description || `${vendor} ${architecture}`.trim() || "GPU";
  const isSoftware = (isFallbackAdapter ?? adapter.isFallbackAdapter) || /swiftshader|llvmpipe|software/i.test(name);
  // A browser does not tell which kind it is, so the maker has to serve.
  return { adapter, name, kind: isSoftware ? "software" : /nvidia|amd/.test(vendor) ? "discrete" : "integrated" };
}

/** It asks for all the room that the adapter has, though the example sizes need only the defaults. */
export async function openDevice({ adapter, name }: Found): Promise<Device> {
  const { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage } = adapter.limits;
  const requiredLimits = { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage };
  return adapter.requestDevice({ requiredLimits }).catch((error: unknown) => {
    throw new RushlightError("unsupported", `cannot open ${name}: ${messageOf(error)}`);
  });
}
