/* A plug-in that runs conv, linear and add, in float32 and int8, by the words of docs/plugins.md.
 * Macros make it misbehave. It logs its calls to the file that TINY_LOG names. */
#include <math.h>
#include <rushlight/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION RUSHLIGHT_PLUGIN_VERSION
#endif
#ifndef NAME
#define NAME "tiny"
#endif
#ifndef FORMAT
#define FORMAT "tiny-1"
#endif
#ifndef FAILS_IN
#define FAILS_IN ""
#endif
#ifndef ERROR
#define ERROR 0
#endif

enum { MOST = 64 };

typedef struct {
  int64_t sizes[4], count; /* Padded with ones in front. */
  int64_t constant;        /* Where its numbers start among the payload's floats, or -1. */
  float scale, zero_point; /* The scale is 0 for float32. */
} Value;

typedef struct {
  int is_add, in[3], out;
  float low, high;
  int64_t strides[2], dilations[2], pads[2], groups;
} Layer;

/* The payload is this, and then the constants as floats. */
typedef struct {
  Value values[MOST];
  Layer layers[MOST];
  int inputs[MOST], outputs[MOST];
  size_t layer_count;
} Plan;

static const char* enter(const char* stage) {
  const char* path = getenv("TINY_LOG");
  FILE* log = path != NULL ? fopen(path, "a") : NULL;
  if (log != NULL) {
    fprintf(log, "%s\n", stage);
    fclose(log);
  }
  return strcmp(stage, FAILS_IN) == 0 ? "the device is on fire" : NULL;
}

static int is(const rushlight_layer* layer, const char* op) { return strcmp(layer->op, op) == 0; }

static const char* claim(const rushlight_layer* layer) {
  if (strcmp(layer->module, "kept") == 0) return "it is kept";
  if (layer->output->rank > 4) return "its rank is above 4";
  return is(layer, "conv") || is(layer, "linear") || is(layer, "add") ? NULL : "it is too hard";
}

static Value describe(const rushlight_value* x) {
  Value value = {{1, 1, 1, 1}, 1, -1, x->scale_count > 0 ? x->scales[0] : 0, (float)x->zero_point};
  for (int i = 0; i < x->rank; ++i) value.count *= value.sizes[4 - x->rank + i] = x->sizes[i];
  return value;
}

static float constant_at(const rushlight_layer* layer, const rushlight_value* x, int64_t i) {
  if (x->dtype == RUSHLIGHT_FLOAT32) return ((const float*)x->data)[i];
  if (x->dtype == RUSHLIGHT_INT32)
    return ((const int32_t*)x->data)[i] * layer->inputs[0]->scales[0] * layer->inputs[1]->scales[i];
  const float scale = x->scales[i / (describe(x).count / (int64_t)x->scale_count)];
  return (((const int8_t*)x->data)[i] - x->zero_point) * scale;
}

static const char* compile(const rushlight_partition* partition, const rushlight_writer* writer) {
  if (partition->value_count > MOST) return "it is too large";
  Plan plan;
  memset(&plan, 0, sizeof plan);
  plan.layer_count = partition->layer_count;
  for (size_t i = 0; i < partition->input_count; ++i) plan.inputs[i] = partition->inputs[i]->id;
  for (size_t i = 0; i < partition->output_count; ++i) plan.outputs[i] = partition->outputs[i]->id;
  float* constants = NULL;
  int64_t used = 0;
  for (size_t i = 0; i < partition->layer_count; ++i) {
    const rushlight_layer* from = partition->layers[i];
    if (claim(from) != NULL) return "it was shown a layer that it declined";
    Layer* to = &plan.layers[i];
    to->is_add = is(from, "add");
    to->low = from->low, to->high = from->high, to->groups = from->groups;
    memcpy(to->strides, from->strides, sizeof to->strides);
    memcpy(to->dilations, from->dilations, sizeof to->dilations);
    memcpy(to->pads, from->pads_before, sizeof to->pads);
    plan.values[to->out = from->output->id] = describe(from->output);
    for (size_t k = 0; k < from->input_count; ++k) {
      const rushlight_value* x = from->inputs[k];
      Value* value = &plan.values[to->in[k] = x->id];
      *value = describe(x);
      if (!x->is_constant) continue;
      value->constant = used;
      constants = realloc(constants, (used + value->count) * sizeof(float));
      for (int64_t j = 0; j < value->count; ++j) constants[used++] = constant_at(from, x, j);
    }
    if (is(from, "linear")) { /* It is a convolution with a window of one pixel. */
      int64_t* sizes = plan.values[to->in[1]].sizes;
      sizes[0] = from->inputs[1]->sizes[0], sizes[1] = from->inputs[1]->sizes[1];
      sizes[2] = sizes[3] = to->strides[0] = to->strides[1] = to->groups = 1;
      to->pads[0] = to->pads[1] = 0;
    }
  }
  writer->write(writer->context, &plan, sizeof plan);
  writer->write(writer->context, constants, used * sizeof(float));
  free(constants);
  return enter("compile");
}

static const char* init(const rushlight_payload* payload, void** state) {
  if ((uintptr_t)payload->bytes % 64 != 0) return "the payload is not aligned";
  *state = (void*)payload->bytes;
  return enter("init");
}

/* A dimension of size 1 is broadcast. */
static int64_t place(const Value* x, int64_t a, int64_t b, int64_t c, int64_t d) {
  const int64_t* n = x->sizes;
  return ((a % n[0] * n[1] + b % n[1]) * n[2] + c % n[2]) * n[3] + d % n[3];
}

static float element(const Plan* plan, const Layer* layer, float* const* data, int64_t i) {
  const int64_t* n = plan->values[layer->out].sizes;
  const int64_t o = i % n[3], x = i / n[3] % n[2], y = i / n[3] / n[2] % n[1];
  const int64_t b = i / n[3] / n[2] / n[1];
  const Value *in = &plan->values[layer->in[0]], *w = &plan->values[layer->in[1]];
  const float *first = data[layer->in[0]], *second = data[layer->in[1]];
  if (layer->is_add) return first[place(in, b, y, x, o)] + second[place(w, b, y, x, o)];
  double sum = data[layer->in[2]][o];
  const int64_t group = o / (n[3] / layer->groups);
  for (int64_t c = 0; c < w->sizes[1]; ++c) {
    for (int64_t tap = 0; tap < w->sizes[2] * w->sizes[3]; ++tap) {
      const int64_t u = tap / w->sizes[3], v = tap % w->sizes[3];
      const int64_t row = y * layer->strides[0] + u * layer->dilations[0] - layer->pads[0];
      const int64_t column = x * layer->strides[1] + v * layer->dilations[1] - layer->pads[1];
      if (row < 0 || row >= in->sizes[1] || column < 0 || column >= in->sizes[2]) continue;
      sum +=
          first[place(in, b, row, column, group * w->sizes[1] + c)] * second[place(w, o, c, u, v)];
    }
  }
  return (float)sum;
}

static float to_int8(const Value* value, float x) {
  return fminf(fmaxf(nearbyintf(x / value->scale) + value->zero_point, -128), 127);
}

static const char* execute(void* state, const rushlight_call* call) {
  const Plan* plan = state;
  float* data[MOST];
  for (int i = 0; i < MOST; ++i) {
    const Value* x = &plan->values[i];
    data[i] = calloc(x->count + 1, sizeof(float));
    if (x->constant >= 0)
      memcpy(data[i], (const float*)(plan + 1) + x->constant, x->count * sizeof(float));
  }
  for (size_t k = 0; k < call->input_count; ++k) {
    const Value* x = &plan->values[plan->inputs[k]];
    const void* from = call->inputs[k].data;
    for (int64_t i = 0; i < x->count; ++i) {
      data[plan->inputs[k]][i] = x->scale == 0
                                     ? ((const float*)from)[i]
                                     : (((const int8_t*)from)[i] - x->zero_point) * x->scale;
    }
  }
  for (const Layer* layer = plan->layers; layer < plan->layers + plan->layer_count; ++layer) {
    const Value* y = &plan->values[layer->out];
    for (int64_t i = 0; i < y->count; ++i) {
      const float x = fminf(fmaxf(element(plan, layer, data, i) + ERROR, layer->low), layer->high);
      data[layer->out][i] = y->scale == 0 ? x : (to_int8(y, x) - y->zero_point) * y->scale;
    }
  }
  for (size_t k = 0; k < call->output_count; ++k) {
    const Value* y = &plan->values[plan->outputs[k]];
    for (int64_t i = 0; i < y->count; ++i) {
      const float x = data[plan->outputs[k]][i];
      if (y->scale == 0) ((float*)call->outputs[k].data)[i] = x;
      if (y->scale != 0) ((int8_t*)call->outputs[k].data)[i] = (int8_t)to_int8(y, x);
    }
  }
  for (int i = 0; i < MOST; ++i) free(data[i]);
  return enter("execute");
}

static void destroy(void* state) {
  (void)state;
  enter("destroy");
}

const rushlight_plugin* rushlight_get_plugin(void) {
  static rushlight_plugin plugin = {sizeof plugin, VERSION, NAME,    FORMAT, claim,
                                    compile,       init,    execute, destroy};
#ifdef CHANGE
  plugin.CHANGE;
#endif
  return &plugin;
}
