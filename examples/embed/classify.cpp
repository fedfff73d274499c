// Runs the model of ../digits on one image, through the C++ API:  classify digits.rush
#include <cstdio>

#include <rushlight/model.h>

namespace {

rushlight::Status classify(const char* path) {
  float pixels[8][8] = {};
  for (auto& row : pixels) row[3] = row[4] = 16;  // A stroke down the middle.
  const auto input = rushlight::TensorView::dense(pixels, rushlight::DType::kF32, {1, 1, 8, 8});

  auto model = rushlight::Model::open(path);
  RUSHLIGHT_TRY(model.status());
  RUSHLIGHT_TRY(model->run({&input, 1}));
  std::printf("The chance that it is a 1: %.3f\n", model->outputs()[0].as<float>()[1]);
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const rushlight::Status status = classify(argc > 1 ? argv[1] : "digits.rush");
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
