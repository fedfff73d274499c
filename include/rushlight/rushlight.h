/* The C API of the runtime. Its ABI is stable: later releases only add functions, constants, and
 * fields at the end of rushlight_options. docs/embedding.md is the guide.
 *
 * A model takes one call at a time, except that any thread may cancel. Names stay valid until
 * their model is closed. */
#ifndef RUSHLIGHT_RUSHLIGHT_H_
#define RUSHLIGHT_RUSHLIGHT_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t rushlight_status;
enum {
  RUSHLIGHT_OK = 0,
  RUSHLIGHT_INVALID_ARGUMENT = 1, /* The inputs or options do not fit the program. */
  RUSHLIGHT_INVALID_FILE = 2,     /* The bytes are not a whole, well-formed file. */
  RUSHLIGHT_UNSUPPORTED = 3,      /* Valid, but beyond this build or this device. */
  RUSHLIGHT_CHECK_FAILED = 4,     /* A condition of the model failed on this call's data. */
  RUSHLIGHT_OUT_OF_MEMORY = 5,
  RUSHLIGHT_IO = 6,
  RUSHLIGHT_CANCELLED = 7
};

/* A sentence on this thread's latest failure. Valid until its next one. */
const char* rushlight_last_error(void);
/* Such as "0.1.0". */
const char* rushlight_version(void);

typedef int32_t rushlight_dtype;
enum {
  RUSHLIGHT_BOOL = 0,
  RUSHLIGHT_UINT8 = 1,
  RUSHLIGHT_INT8 = 2,
  RUSHLIGHT_INT16 = 3,
  RUSHLIGHT_INT32 = 4,
  RUSHLIGHT_INT64 = 5,
  RUSHLIGHT_FLOAT16 = 6,
  RUSHLIGHT_BFLOAT16 = 7,
  RUSHLIGHT_FLOAT32 = 8,
  RUSHLIGHT_FLOAT64 = 9
};

enum { RUSHLIGHT_MAX_RANK = 12 };

/* A window on memory that someone else owns. */
typedef struct rushlight_tensor {
  void* data;
  rushlight_dtype dtype;
  int32_t rank;
  const int64_t* sizes;
  const int64_t* strides; /* In elements. NULL for row-major. */
} rushlight_tensor;

/* A custom op's arguments by kind, each kind in order and with lists spelled out. */
typedef struct rushlight_call {
  const rushlight_tensor* inputs; /* Row-major, and not to be written to. */
  size_t input_count;
  const rushlight_tensor* outputs; /* Row-major. Fill each. */
  size_t output_count;
  const int64_t* integers;
  size_t integer_count;
  const double* reals;
  size_t real_count;
  const char* arguments; /* JSON that names them. It is not null-terminated. */
  size_t arguments_size;
} rushlight_call;

typedef struct rushlight_op {
  const char* name; /* Such as "mylib::blur". */
  /* Returns NULL, or a sentence on why it failed. */
  const char* (*run)(void* context, const rushlight_call* call);
  void* context;
} rushlight_op;

/* Start from `rushlight_options options = {sizeof options};`, in which zeros are the defaults. */
typedef struct rushlight_options {
  size_t size;
  int32_t threads;    /* By default, as many as the process may use. */
  int32_t verify;     /* Compare all weights with their checksums at load, not at first use. */
  const char* isa;    /* Such as "avx2". By default, the fastest. */
  const char* device; /* A GPU's number or part of its name, or "cpu". By default, the first. */
  const rushlight_op* ops;
  size_t op_count;
  const uint64_t* seed;       /* Fixes the random operators. By default, each load draws its own. */
  int32_t no_verify;          /* Compare no weight with its checksum. */
  const char* const* plugins; /* The paths of the plug-ins that the model may use. */
  size_t plugin_count;
} rushlight_options;

typedef struct rushlight_model rushlight_model;

/* Maps a .rush file. `options` may be NULL. On failure, *model is NULL. */
rushlight_status rushlight_open(const char* path, const rushlight_options* options,
                                rushlight_model** model);
/* Bytes that are aligned to 64 are used in place, and must outlive the model. Others are copied. */
rushlight_status rushlight_open_memory(const void* bytes, size_t size,
                                       const rushlight_options* options, rushlight_model** model);
/* NULL is allowed. */
void rushlight_close(rushlight_model* model);

/* An input or an output. A size that has no upper end has a maximum of INT64_MAX. */
typedef struct rushlight_tensor_info {
  const char* name;
  rushlight_dtype dtype;
  int32_t rank;
  int64_t min[RUSHLIGHT_MAX_RANK];
  int64_t max[RUSHLIGHT_MAX_RANK];
  int64_t example[RUSHLIGHT_MAX_RANK];
  int32_t is_mutated; /* The method writes to this input. */
} rushlight_tensor_info;

/* Given a method that does not exist, these give 0 or NULL. */
int32_t rushlight_method_count(const rushlight_model* model);
const char* rushlight_method_name(const rushlight_model* model, int32_t method);
int32_t rushlight_input_count(const rushlight_model* model, int32_t method);
int32_t rushlight_output_count(const rushlight_model* model, int32_t method);
int32_t rushlight_thread_count(const rushlight_model* model);

/* With a NULL name, finds "forward" or the only method there is. */
rushlight_status rushlight_find_method(const rushlight_model* model, const char* name,
                                       int32_t* method);
rushlight_status rushlight_input_info(const rushlight_model* model, int32_t method, int32_t index,
                                      rushlight_tensor_info* info);
rushlight_status rushlight_output_info(const rushlight_model* model, int32_t method, int32_t index,
                                       rushlight_tensor_info* info);

/* From now on, the method computes that output in the caller's buffer. NULL undoes it. */
rushlight_status rushlight_bind_output(rushlight_model* model, int32_t method, int32_t index,
                                       void* buffer, size_t size);
/* Row-major inputs are read where they lie. */
rushlight_status rushlight_run(rushlight_model* model, int32_t method,
                               const rushlight_tensor* inputs, size_t input_count);
/* A row-major result of the latest successful call, valid until the next call. */
rushlight_status rushlight_output(const rushlight_model* model, int32_t index,
                                  rushlight_tensor* output);

/* Puts the model's state back to what it was at export. */
void rushlight_reset(rushlight_model* model);
/* Copies the states whose names start with `prefix`, or all if that is NULL, to a buffer of exactly
 * the size that the first function gives. */
size_t rushlight_saved_state_size(rushlight_model* model, const char* prefix);
rushlight_status rushlight_save_state(rushlight_model* model, const char* prefix, void* buffer,
                                      size_t size);
/* Puts those states back. They may come from any load of the same file on the same backend. */
rushlight_status rushlight_restore_state(rushlight_model* model, const void* saved, size_t size);
/* Makes the call in progress, if any, end before its next step. State may be partly updated. */
void rushlight_cancel(rushlight_model* model);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* RUSHLIGHT_RUSHLIGHT_H_ */
