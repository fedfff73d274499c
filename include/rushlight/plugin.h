/* What a shared library implements to run parts of a model on its own hardware. It needs only this
 * header, and links nothing of Rushlight's. docs/plugins.md is the guide.
 *
 * Each struct starts with its own size, and within a version only gains fields at its end. A
 * function that returns a string returns NULL, or else a sentence that stays valid until the
 * thread's next call of the plug-in. No function may throw. */
#ifndef RUSHLIGHT_PLUGIN_H_
#define RUSHLIGHT_PLUGIN_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include "rushlight/rushlight.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { RUSHLIGHT_PLUGIN_VERSION = 1 };

/* A row-major tensor of fixed sizes, none of which is 0. */
typedef struct rushlight_value {
  size_t size;
  int32_t id;            /* Unique in its partition, and below the partition's value_count. */
  rushlight_dtype dtype; /* float32 or int8. The bias of a layer that reads int8 is int32. */
  int32_t rank;
  const int64_t* sizes;
  int32_t is_constant;
  const void* data; /* A constant's elements. In `claim`, NULL for a layer's weight. */
  /* An int8 element q stands for (q - zero_point) * scale. A weight has a scale for each output
   * channel, and any other int8 value has one. An int32 bias has none: its scale is that of the
   * layer's input times that of the weight. */
  const float* scales;
  size_t scale_count;
  int32_t zero_point;
} rushlight_value;

/* It computes on the numbers that its inputs stand for, clamps the result, and rounds that to its
 * output's dtype and scale. docs/plugins.md lists the ops, and the fields that each one uses. */
typedef struct rushlight_layer {
  size_t size;
  const char* op;     /* Such as "conv" or "add". Later releases may show more. */
  const char* module; /* Such as "features.3.conv", or empty. */
  const rushlight_value* const* inputs;
  size_t input_count;
  const rushlight_value* output;
  float low; /* The clamp's bounds, which are infinite if there is none. */
  float high;

  /* Height, then width. */
  int64_t window[2];
  int64_t strides[2];
  int64_t dilations[2];
  int64_t pads_before[2];
  int64_t pads_after[2];
  int64_t groups;
  int32_t counts_padding;

  int32_t transposes_second;
  const int64_t* dims;
  size_t dim_count;
  const int64_t* starts; /* One for each dimension. */
  double fill;
} rushlight_layer;

typedef struct rushlight_partition {
  size_t size;
  const rushlight_layer* const* layers; /* In order of execution. */
  size_t layer_count;
  const rushlight_value* const* inputs; /* In the order in which `execute` gets them. */
  size_t input_count;
  const rushlight_value* const* outputs;
  size_t output_count;
  size_t value_count;
} rushlight_partition;

typedef struct rushlight_writer {
  size_t size;
  /* Appends a copy of the bytes to the payload. */
  void (*write)(void* context, const void* bytes, size_t count);
  void* context;
} rushlight_writer;

typedef struct rushlight_payload {
  size_t size;
  const void* bytes; /* Read-only, aligned to 64, and valid until `destroy`. */
  size_t count;
  int32_t threads; /* How many the model may use. */
} rushlight_payload;

/* A library that only compiles, or only runs, leaves the other functions NULL. */
typedef struct rushlight_plugin {
  size_t size;     /* sizeof(rushlight_plugin) */
  int32_t version; /* RUSHLIGHT_PLUGIN_VERSION */
  /* Files record both. Each is 1 to 64 letters, digits, '-', '_' and '.'. Change the format when
   * older payloads can no longer be run. */
  const char* name;
  const char* format;

  /* Returns NULL to take the layer, or else why it stays on the CPU. It may be asked many times,
   * and must answer alike. What these two are shown is valid only during the call. */
  const char* (*claim)(const rushlight_layer* layer);
  /* Writes the payload for a partition, all of whose layers were claimed. */
  const char* (*compile)(const rushlight_partition* partition, const rushlight_writer* writer);

  /* Called once for each payload of a loaded model, before that payload first runs. */
  const char* (*init)(const rushlight_payload* payload, void** state);
  /* Returns once the outputs are filled. Only the call's inputs and outputs are set. A state gets
   * one call at a time, but other models' states may be in use on other threads. */
  const char* (*execute)(void* state, const rushlight_call* call);
  /* Called when the model is closed, for each `init` that succeeded. */
  void (*destroy)(void* state);
} rushlight_plugin;

/* The one function that a plug-in exports. The result must stay valid for good. */
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const rushlight_plugin*
rushlight_get_plugin(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* RUSHLIGHT_PLUGIN_H_ */
