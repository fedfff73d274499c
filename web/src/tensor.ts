// Tensors as JavaScript has them, and how a caller's values become one.

import { kindOf, RushlightError } from "./errors.js";

/** In the order of the runtime's DType. The two half-size floats are held as their bits. */
export const ARRAY_TYPES = {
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
} as const;

export type DType = keyof typeof ARRAY_TYPES;
export const DTYPES = Object.keys(ARRAY_TYPES) as DType[];
export type Elements = InstanceType<typeof ARRAY_TYPES[DType]>;

/** Its elements are in row-major order. */
export interface Tensor {
  data: Elements;
  shape: number[];
  dtype: DType;
}

type Scalar = number | bigint | boolean;
type Data = Elements | Uint8ClampedArray | readonly Scalar[];

/**
 * A typed array must be of the input's own type, and a plain array is converted to it. The shape
 * may be left out if the model's is fixed.
 */
export type Input = { data: Data; shape?: readonly number[]; dtype?: DType } | Exclude<Data, readonly Scalar[]> | Scalar;

export interface Dim {
  min: number;
  /** Infinity if it is unbounded. */
  max: number;
  /** The size that the model was exported with. */
  example: number;
}

export interface InputInfo {
  name: string;
  dtype: DType;
  dims: Dim[];
  /** Whether the model writes to it. */
  mutated: boolean;
}

export interface MethodInfo {
  name: string;
  inputs: InputInfo[];
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

export function bytesOf(data: Elements): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/** It does not use `slice`, which on Node's Buffer gives a view. */
export function copyOf(tensor: Tensor): Tensor {
  return { ...tensor, data: new ARRAY_TYPES[tensor.dtype](bytesOf(tensor.data).slice().buffer) };
}

function reject(info: InputInfo, expected: string, found: unknown): never {
  throw new RushlightError("invalid-argument", `input '${info.name}': expected ${expected}, found ${found}`);
}

function isScalar(value: unknown): value is Scalar {
  return ["number", "bigint", "boolean"].includes(typeof value);
}

/** An integer that does not fit is refused, never wrapped or rounded. */
function convert(values: readonly unknown[], info: InputInfo): Elements {
  if (info.mutated) reject(info, "a typed array, since the model writes to it", "plain values");
  if (ARRAY_TYPES[info.dtype] === Uint16Array) reject(info, `a Uint16Array of ${info.dtype} bits`, "plain values");
  const elements = new ARRAY_TYPES[info.dtype](values.length);
  const isFloat = info.dtype.startsWith("float");
  for (const [index, value] of values.entries()) {
    const fits = isScalar(value) && (isFloat || typeof value !== "number" || Number.isSafeInteger(value));
    if (fits) elements[index] = info.dtype === "int64" ? BigInt(value) : Number(value);
    if (!fits || (!isFloat && BigInt(elements[index]) !== BigInt(value))) {
      reject(info, `${info.dtype} values`, `${isScalar(value) ? value : kindOf(value)} at ${index}`);
    }
  }
  return elements;
}

function elementsOf(data: unknown, info: InputInfo): Elements {
  if (Array.isArray(data)) return convert(data, info);
  const expected = ARRAY_TYPES[info.dtype].name;
  if (kindOf(data).replace("Clamped", "") !== expected) reject(info, `${info.dtype} (${expected})`, kindOf(data));
  return data as Elements;
}

function shapeOf(given: unknown, info: InputInfo): number[] {
  if (given === undefined) {
    if (info.dims.some((dim) => dim.min !== dim.max)) reject(info, "{data, shape}, as its sizes vary", "no shape");
    return info.dims.map((dim) => dim.min);
  }
  if (!Array.isArray(given) || !Array.from(given).every((size) => Number.isSafeInteger(size) && size >= 0)) {
    reject(info, "a shape of whole numbers", Array.isArray(given) ? `[${given.join(", ")}]` : kindOf(given));
  }
  if (given.length !== info.dims.length) reject(info, `${info.dims.length} dimensions`, `[${given.join(", ")}]`);
  return [...given];
}

/** The runtime checks the sizes themselves. */
export function toTensor(input: unknown, info: InputInfo): Tensor {
  const given = (
    kindOf(input) === "Object" ? input : { data: isScalar(input) ? [input] : input }
  ) as { data?: unknown; shape?: unknown; dtype?: unknown };
  if (given.dtype !== undefined && given.dtype !== info.dtype) reject(info, info.dtype, given.dtype);
  const data = elementsOf(given.data, info);
  const shape = shapeOf(given.shape, info);
  if (data.length !== elementCount(shape)) {
    reject(info, `${elementCount(shape)} elements for the shape [${shape.join(", ")}]`, data.length);
  }
  const stray = info.dtype === "bool" ? (data as Uint8Array).find((byte) => byte > 1) : undefined;
  if (stray !== undefined) reject(info, "bools, as 0 and 1", stray);
  return { data, shape, dtype: info.dtype };
}
