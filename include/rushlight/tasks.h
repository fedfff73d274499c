/* The C API of the tasks, for files that `rushlight-export` wrote. Its ABI is stable, as that of
 * rushlight.h is. docs/tasks.md is the guide.
 *
 * Texts are UTF-8, and end with a null. A task takes one call at a time, except that any thread may
 * cancel. A result belongs to its task, and is valid until that task's next call. */
#ifndef RUSHLIGHT_TASKS_H_
#define RUSHLIGHT_TASKS_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include "rushlight/rushlight.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rushlight_task rushlight_task;

/* Each takes over a model from rushlight_open or rushlight_open_memory, even if it fails. On
 * failure, *task is NULL. */
rushlight_status rushlight_make_tokenizer(rushlight_model* model, rushlight_task** task);
rushlight_status rushlight_make_generator(rushlight_model* model, rushlight_task** task);
rushlight_status rushlight_make_embedder(rushlight_model* model, rushlight_task** task);
rushlight_status rushlight_make_classifier(rushlight_model* model, rushlight_task** task);
/* NULL is allowed. */
void rushlight_close_task(rushlight_task* task);
/* Makes the call in progress, if any, end soon with RUSHLIGHT_CANCELLED. The task stays usable. */
void rushlight_cancel_task(rushlight_task* task);

/* These two take a tokenizer or a generator. */
rushlight_status rushlight_tokenize(rushlight_task* task, const char* text,
                                    int32_t adds_special_tokens, const int64_t** tokens,
                                    size_t* count);
rushlight_status rushlight_detokenize(rushlight_task* task, const int64_t* tokens, size_t count,
                                      const char** text);

/* Start from `rushlight_generate_options options = {sizeof options};`. What is NULL is as the
 * model's authors set it. rushlight/generator.h explains each. */
typedef struct rushlight_generate_options {
  size_t size;
  const int64_t* max_tokens;
  const double* temperature;
  const int64_t* top_k;
  const double* top_p;
  const double* min_p;
  const double* repetition_penalty;
  const int64_t* no_repeat_ngram_size;
  const uint64_t* seed;
  const char* const* stop;
  size_t stop_count;
  int32_t ignore_stop_tokens;
  int32_t no_speculation;
  const char* json_schema;
  const char* tools;
  const char* tool_choice;
  const char* template_variables;
  /* Gets the text as it comes, in whole characters. Returning 0 ends it, which is no failure. */
  int32_t (*on_text)(void* context, const char* text, size_t size);
  void* context;
} rushlight_generate_options;

typedef struct rushlight_tool_call {
  const char* id;
  const char* name;
  const char* arguments; /* A JSON object. */
} rushlight_tool_call;

typedef struct rushlight_message {
  const char* role;
  const char* content; /* This and the rest may be NULL. */
  const rushlight_tool_call* tool_calls;
  size_t tool_call_count;
  const char* tool_call_id;
} rushlight_message;

typedef int32_t rushlight_ending;
enum {
  RUSHLIGHT_ENDED_BY_STOP_TOKEN = 0,
  RUSHLIGHT_ENDED_BY_STOP_TEXT = 1,
  RUSHLIGHT_ENDED_BY_MAX_TOKENS = 2,
  RUSHLIGHT_ENDED_BY_FULL_CONTEXT = 3,
  RUSHLIGHT_ENDED_BY_CALLBACK = 4
};

typedef struct rushlight_generation {
  const char* text;
  size_t text_size; /* A model may write a null. */
  const int64_t* tokens;
  size_t token_count;
  const rushlight_tool_call* tool_calls;
  size_t tool_call_count;
  rushlight_ending ending;
  int64_t prompt_tokens;
} rushlight_generation;

/* `options` and `result` may be NULL. Messages may point into the previous result. */
rushlight_status rushlight_generate(rushlight_task* generator, const char* prompt,
                                    const rushlight_generate_options* options,
                                    const rushlight_generation** result);
rushlight_status rushlight_chat(rushlight_task* generator, const rushlight_message* messages,
                                size_t count, const rushlight_generate_options* options,
                                const rushlight_generation** result);

typedef struct rushlight_image {
  const uint8_t* pixels; /* Red, green and blue for each, in rows from the top. */
  int32_t width;
  int32_t height;
} rushlight_image;

/* Each gives a row of *width numbers for each input. */
rushlight_status rushlight_embed(rushlight_task* embedder, const char* const* texts, size_t count,
                                 const float** rows, size_t* width);
rushlight_status rushlight_embed_images(rushlight_task* embedder, const rushlight_image* images,
                                        size_t count, const float** rows, size_t* width);

typedef struct rushlight_label {
  const char* name;
  float score;
} rushlight_label;

/* Each gives a row of *label_count labels for each input, best first. `pairs` is NULL, or has the
 * second text of each pair. */
rushlight_status rushlight_classify(rushlight_task* classifier, const char* const* texts,
                                    const char* const* pairs, size_t count,
                                    const rushlight_label** labels, size_t* label_count);
rushlight_status rushlight_classify_image(rushlight_task* classifier, const rushlight_image* image,
                                          const rushlight_label** labels, size_t* label_count);

/* All above is in rushlight::text. The rest reads photos and sound, and needs rushlight::tasks. */

/* JPEG or PNG, turned upright. Any task can hold the pixels, which last until it reads another. */
rushlight_status rushlight_read_image(rushlight_task* task, const char* path,
                                      rushlight_image* image);
rushlight_status rushlight_decode_image(rushlight_task* task, const void* file, size_t size,
                                        rushlight_image* image);

rushlight_status rushlight_make_transcriber(rushlight_model* model, rushlight_task** task);

/* Times are in seconds from the start of the sound. */
typedef struct rushlight_timed_text {
  const char* text;
  double start;
  double end;
} rushlight_timed_text;

/* Start from `rushlight_transcribe_options options = {sizeof options};`. rushlight/transcriber.h
 * explains each. A callback that returns 0 cancels the call. */
typedef struct rushlight_transcribe_options {
  size_t size;
  const char* language;
  int32_t timestamps;
  int32_t (*on_progress)(void* context, double done, double total);
  int32_t (*on_words)(void* context, const rushlight_timed_text* words, size_t count);
  void* context;
} rushlight_transcribe_options;

typedef struct rushlight_transcript {
  const char* text;
  const char* language;
  double duration;
  const rushlight_timed_text* segments;
  size_t segment_count;
  const rushlight_timed_text* words;
  size_t word_count;
} rushlight_transcript;

/* `options` may be NULL. If a file is damaged partway, the call fails, and *result is of what came
 * before. After any other failure it is NULL. */
rushlight_status rushlight_transcribe_file(rushlight_task* transcriber, const char* path,
                                           const rushlight_transcribe_options* options,
                                           const rushlight_transcript** result);
/* The samples are from -1 to 1, with their channels interleaved. */
rushlight_status rushlight_transcribe(rushlight_task* transcriber, const float* samples,
                                      size_t count, int32_t sample_rate, int32_t channels,
                                      const rushlight_transcribe_options* options,
                                      const rushlight_transcript** result);

/* For sound that is still arriving. `on_words` is called from the last two. */
rushlight_status rushlight_start_live(rushlight_task* transcriber, int32_t sample_rate,
                                      int32_t channels,
                                      const rushlight_transcribe_options* options);
rushlight_status rushlight_feed(rushlight_task* transcriber, const float* samples, size_t count);
rushlight_status rushlight_finish_live(rushlight_task* transcriber,
                                       const rushlight_transcript** result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* RUSHLIGHT_TASKS_H_ */
