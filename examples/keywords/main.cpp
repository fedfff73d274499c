// Scores clips of speech features against twelve keywords. The model lies in flash, and all that
// the runtime writes lies in one static array.
#include <charconv>

#include "board.h"
#include "rushlight/firmware.h"

#define IN_FLASH(name, file)                            \
  asm(".pushsection .model, \"a\"\n .balign 64\n" #name \
      "_start:\n"                                       \
      ".incbin \"" MODEL_FOLDER "/" file "\"\n" #name "_end:\n .popsection")

IN_FLASH(model, "keywords.rush");
IN_FLASH(clips, "clips.bin");
extern "C" const std::byte model_start[], model_end[];
extern "C" const float clips_start[], clips_end[];

namespace {

constexpr int kFrames = 49;
constexpr int kFeatures = 10;

alignas(rushlight::kAlignment) std::byte arena[ARENA_BYTES];

void print_scores(const rushlight::TensorView& scores) {
  for (const int8_t score : std::span(scores.as<const int8_t>(), scores.sizes[1])) {
    char text[8] = " ";
    std::to_chars(text + 1, std::end(text), score);
    print(text);
  }
  print("\n");
}

rushlight::Status score_clips() {
  rushlight::FixedAllocator allocator(arena);
  rushlight::SerialExecutor executor;
  const rushlight::MemoryFile file({model_start, model_end});
  auto program = rushlight::Program::load(file, rushlight::selected_kernels(), allocator);
  RUSHLIGHT_TRY(program.status());
  auto session = rushlight::Session::create(*program, allocator, executor);
  RUSHLIGHT_TRY(session.status());

  for (const float* clip = clips_start; clip < clips_end; clip += kFrames * kFeatures) {
    const auto input =
        rushlight::TensorView::dense(clip, rushlight::DType::kF32, {1, 1, kFrames, kFeatures});
    RUSHLIGHT_TRY(session->run(0, {&input, 1}));
    print_scores(session->outputs()[0]);
  }
  return {};
}

}  // namespace

int run_firmware() {
  const rushlight::Status status = score_clips();
  print(status.message());
  return status.ok() ? 0 : 1;
}
