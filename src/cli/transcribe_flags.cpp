#include "cli/options.h"
#include "cli/transcribe.h"

namespace rushlight::cli {

void add_transcribe(CLI::App& app) {
  auto [command, request] =
      add_command(app, transcribe_command, "transcribe", "Write down speech", R"(
  rushlight-export nvidia/parakeet-tdt-0.6b-v3 -o model.rush --quantize int4
  rushlight transcribe model.rush talk.wav
  rushlight transcribe model.rush talk.mp3 -o talk.srt
  rushlight transcribe model.rush talk.flac --timestamps word
  arecord -f S16_LE -r 16000 | rushlight transcribe model.rush - --live)");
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
  CLI::Option* live = command.add_flag("--live", request.live,
                                       "Print words while WAV or raw samples are still arriving");
  CLI::Option* rate = add_value(command, "--sample-rate", "HZ", request.sample_rate,
                                "With --live: AUDIO is raw samples at this rate")
                          ->needs(live);
  add_value(command, "--channels", "N", request.channels, "Of raw samples. Default: 1")
      ->needs(rate);
  add_value(command, "--encoding", "NAME", request.encoding,
            "Of raw samples: s16le (the default) or f32le")
      ->check(CLI::IsMember({"s16le", "f32le"}))
      ->needs(rate);
  add_machine_options(command, request.model);
}

}  // namespace rushlight::cli
