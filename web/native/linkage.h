// These go around the name of a function that JavaScript defines, or that it calls.
#pragma once

#ifdef __wasm__
#define RUSHLIGHT_IMPORT(name) __attribute__((import_module("gpu"), import_name(#name))) name
#define RUSHLIGHT_EXPORT(name) __attribute__((export_name(#name))) name
#else
#define RUSHLIGHT_IMPORT(name) name
#define RUSHLIGHT_EXPORT(name) name
#endif
