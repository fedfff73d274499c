"""The benchmark of the WebAssembly runtime."""
