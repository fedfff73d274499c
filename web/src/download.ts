// Gets a file's bytes from wherever they are.

import { kindOf, messageOf, RushlightError } from "./errors.js";

/** A URL, or in Node also a path; or a response, a blob or the bytes themselves. */
export type Source = string | URL | Response | Blob | ArrayBuffer | ArrayBufferView;

export interface Progress {
  loaded: number;
  /** Undefined if the server does not say. */
  total: number | undefined;
}

export interface DownloadOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

const isNode = Boolean((globalThis as { process?: { versions?: { node?: string } } }).process?.versions?.node);

/** How messages name it. */
export function labelOf(source: Source): string {
  if (typeof source === "string" || source instanceof URL) return String(source);
  if (source instanceof Response && source.url) return source.url;
  return (source as { name?: string } | undefined)?.name ?? "the model in memory";
}

async function readFile(path: string | URL): Promise<Uint8Array> {
  const module = "node:fs/promises"; // Not a literal, so that bundlers leave it alone.
  const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ module);
  return files.readFile(String(path).startsWith("file:") ? new URL(path) : path);
}

async function open(source: Source, signal?: AbortSignal): Promise<Response | Blob | Uint8Array> {
  if (source instanceof Response || source instanceof Blob) return source;
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (kindOf(source) === "ArrayBuffer") return new Uint8Array(source as ArrayBuffer);
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw new RushlightError("invalid-argument", `expected a URL or a file's bytes, found ${kindOf(source)}`);
  }
  try {
    const isFile = isNode && !/^(https?|data|blob):/i.test(String(source));
    return await (isFile ? readFile(source) : fetch(source, { signal }));
  } catch (error) {
    throw signal?.aborted ? error : new RushlightError("io", `cannot read ${source}: ${messageOf(error)}`);
  }
}

function lengthOf(response: Response): number | undefined {
  if (!response.ok) {
    const status = `${response.status} ${response.statusText}`.trim();
    throw new RushlightError("io", `cannot read ${labelOf(response)}: the server answered ${status}`);
  }
  if (response.bodyUsed || response.body?.locked) {
    throw new RushlightError("invalid-argument", `cannot read ${labelOf(response)}: it has been read already`);
  }
  // That of a compressed body says nothing of what it holds.
  const length = response.headers.has("content-encoding") ? null : response.headers.get("content-length");
  return length === null ? undefined : Number(length);
}

/** The pieces are not joined, since they are about to be copied anyway. */
export async function download(source: Source, { onProgress, signal }: DownloadOptions = {}): Promise<Uint8Array[]> {
  const opened = await open(source, signal);
  if (opened instanceof Uint8Array) {
    onProgress?.({ loaded: opened.length, total: opened.length });
    return [opened];
  }
  const total = opened instanceof Blob ? opened.size : lengthOf(opened);
  const reader = (opened instanceof Blob ? new Response(opened) : opened).body?.getReader();
  const stop = () => void reader?.cancel().catch(() => undefined);
  signal?.addEventListener("abort", stop, { once: true });
  const pieces: Uint8Array[] = [];
  let loaded = 0;
  while (reader) {
    const piece = await reader.read().catch((error: unknown) => {
      if (signal?.aborted) throw error;
      const share = total === undefined ? loaded : `${loaded} of ${total}`;
      throw new RushlightError("io", `${labelOf(source)}: the download was cut off after ${share} bytes`);
    });
    if (piece.done) break;
    pieces.push(piece.value);
    loaded += piece.value.length;
    onProgress?.({ loaded, total: total !== undefined && loaded <= total ? total : undefined });
  }
  signal?.removeEventListener("abort", stop);
  return pieces;
}
