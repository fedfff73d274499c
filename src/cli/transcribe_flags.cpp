#include "cli/options.h"
#include "cli/transcribe.h"

namespace rushlight::cli {

void add_transcribe(CLI::App& app) {
  auto [command, request] =
      add_command(app, transcribe_command, "transcribe", "Write down speech", R"(
  rushlight-export nvidia/parakeet-tdt-0.6b-v3 -o model.rush --quantize int4
  rushlight transcribe model.rush talk.wav
  rushlight transcribe model.rush talk.mp3 -o talk.srt
  rushlight transcribe model.rush talk.flac --timestamps word)");
  command.add_option("FILE", request.model.path, "What rushlight-export wrote")->required();
  command.add_option("AUDIO", request.audio, "WAV, FLAC, Ogg or MP3; - for standard input")
      ->required();
  add_value(command, "-o,--output", "OUT", request.output,
            "A .txt, .json, .srt or .vtt. Default: standard output");
  CLI::Option* format =
      add_value(command, "-f,--format", "NAME", request.format, "text, json, srt or vtt")
          ->check(CLI::IsMember({"text", "json", "srt", "vtt"}));
  command
      .add_flag_callback(
          "--json", [&name = request.format] { name = "json"; }, "The same as --format json")
      ->excludes(format);
  add_value(command, "--timestamps", "LEVEL", request.timestamps,
            "A line or a cue for each segment, word or token")
      ->check(CLI::IsMember({"segment", "word", "token"}));
  add_value(command, "--language", "CODE", request.language,
            "For Whisper, such as en. Default: it finds out");
  add_machine_options(command, request.model);
}

}  // namespace rushlight::cli
