/* Prints the sentence whose meaning is nearest to a question's.
 *
 *   rushlight-export sentence-transformers/all-MiniLM-L6-v2 -o minilm.rush
 *   ./search minilm.rush "How do I make bread?" "The train leaves at nine." "Knead the dough."
 */
#include <math.h>
#include <rushlight/tasks.h>
#include <stdio.h>
#include <stdlib.h>

static void check(rushlight_status status) {
  if (status == RUSHLIGHT_OK) return;
  fprintf(stderr, "error: %s\n", rushlight_last_error());
  exit(1);
}

static double dot(const float* a, const float* b, size_t width) {
  double sum = 0;
  for (size_t i = 0; i < width; ++i) sum += a[i] * b[i];
  return sum;
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fputs("usage: search MODEL.rush QUESTION SENTENCE...\n", stderr);
    return 2;
  }
  rushlight_model* model;
  rushlight_task* embedder;
  check(rushlight_open(argv[1], NULL, &model));
  check(rushlight_make_embedder(model, &embedder));

  const char* const* texts = (const char* const*)argv + 2;
  const size_t count = (size_t)argc - 2;
  const float* rows;
  size_t width;
  check(rushlight_embed(embedder, texts, count, &rows, &width));

  size_t best = 1;
  double best_cosine = -1;
  for (size_t i = 1; i < count; ++i) {
    const float* row = rows + i * width;
    const double cosine =
        dot(rows, row, width) / sqrt(dot(rows, rows, width) * dot(row, row, width));
    if (cosine <= best_cosine) continue;
    best = i;
    best_cosine = cosine;
  }
  printf("%.3f %s\n", best_cosine, texts[best]);
  rushlight_close_task(embedder);
  return 0;
}
