/* Runs the model of ../digits on one image, through the C API:  classify digits.rush */
#include <rushlight/rushlight.h>
#include <stdio.h>

int main(int argc, char** argv) {
  float pixels[8][8] = {{0}};
  float probabilities[10];
  for (int y = 0; y < 8; ++y) pixels[y][3] = pixels[y][4] = 16; /* A stroke down the middle. */
  const int64_t sizes[] = {1, 1, 8, 8};
  const rushlight_tensor input = {pixels, RUSHLIGHT_FLOAT32, 4, sizes, NULL};

  rushlight_model* model = NULL;
  const int failed = rushlight_open(argc > 1 ? argv[1] : "digits.rush", NULL, &model) ||
                     rushlight_bind_output(model, 0, 0, probabilities, sizeof probabilities) ||
                     rushlight_run(model, 0, &input, 1);
  rushlight_close(model);
  if (failed) {
    fprintf(stderr, "error: %s\n", rushlight_last_error());
    return 1;
  }
  printf("The chance that it is a 1: %.3f\n", probabilities[1]);
  return 0;
}
