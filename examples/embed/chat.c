/* A conversation in the terminal: each line of standard input is a message.
 *
 *   rushlight-export HuggingFaceTB/SmolLM2-135M-Instruct -o chat.rush --quantize int4
 *   ./chat chat.rush
 */
#include <rushlight/tasks.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxMessages = 200 };

static void check(rushlight_status status) {
  if (status == RUSHLIGHT_OK) return;
  fprintf(stderr, "error: %s\n", rushlight_last_error());
  exit(1);
}

static int32_t print_text(void* stream, const char* text, size_t size) {
  return fwrite(text, 1, size, stream) == size && fflush(stream) == 0;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: chat MODEL.rush\n", stderr);
    return 2;
  }
  rushlight_model* model;
  rushlight_task* generator;
  check(rushlight_open(argv[1], NULL, &model));
  check(rushlight_make_generator(model, &generator));

  const int64_t max_tokens = 128;
  const rushlight_generate_options options = {
      .size = sizeof options, .max_tokens = &max_tokens, .on_text = print_text, .context = stdout};
  rushlight_message messages[kMaxMessages];
  size_t count = 0;
  char* line = NULL;
  for (size_t room = 0; count < kMaxMessages && getline(&line, &room, stdin) > 0;) {
    line[strcspn(line, "\r\n")] = '\0';
    messages[count++] = (rushlight_message){.role = "user", .content = strdup(line)};
    const rushlight_generation* reply;
    check(rushlight_chat(generator, messages, count, &options, &reply));
    messages[count++] = (rushlight_message){.role = "assistant", .content = strdup(reply->text)};
    putchar('\n');
  }

  while (count > 0) free((void*)messages[--count].content);
  free(line);
  rushlight_close_task(generator);
  return 0;
}
