/** The memory of one instance of the runtime. A view of it lasts only until that next allocates. */
export class Memory {
  /** Set once the instance exists, which is after its imports do. */
  source?: WebAssembly.Memory;

  get #buffer(): ArrayBuffer {
    return (this.source as WebAssembly.Memory).buffer;
  }

  /** WebAssembly hands over its unsigned numbers as signed ones, so both may be negative. */
  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.#buffer, address >>> 0, length >>> 0);
  }

  /** With no length, it ends at a zero. */
  text(address: number, length = new Uint8Array(this.#buffer, address >>> 0).indexOf(0)): string {
    return new TextDecoder().decode(this.bytes(address, length));
  }

  /** Reads a run of doubles, as web/native/exports.cpp describes things. */
  record(address: number) {
    const numbers = new Float64Array(this.#buffer, address >>> 0);
    let position = 0;
    const number = () => numbers[position++];
    return {
      number,
      text: () => this.text(number(), number()),
      list: <T>(item: () => T) => Array.from({ length: number() }, item),
    };
  }
}
