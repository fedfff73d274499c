/** In the order of the runtime's ErrorCode, from 1. */
export const ERROR_CODES = [
  "invalid-argument",
  "invalid-file",
  "unsupported",
  "check-failed",
  "out-of-memory",
  "io",
] as const;

export type ErrorCode = typeof ERROR_CODES[number];

/** Every failure is one of these, except that an aborted load rejects with its signal's reason. */
export class RushlightError extends Error {
  override name = "RushlightError";

  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Such as "Float32Array", "Array" or "undefined". It works across frames and workers. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  return typeof value === "object" ? Object.prototype.toString.call(value).slice(8, -1) : typeof value;
}
