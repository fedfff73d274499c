"""The `rushlight-export` command."""

import argparse
import os
import sys
import warnings
from functools import partial
from typing import Any

import rushlight
from rushlight import pretrained
from rushlight._options import OPTIONS, native_options

_EXAMPLES = """examples:
  rushlight-export HuggingFaceTB/SmolLM2-135M-Instruct -o chat.rush --quantize int4
  rushlight generate chat.rush --chat --prompt "Why is the sky blue?"

  rushlight-export nvidia/parakeet-tdt-0.6b-v3 -o speech.rush --quantize int4
  rushlight transcribe speech.rush talk.wav
"""


def _overrides(text: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected FILTER=SCHEME, found {text!r}")
    return {name: scheme for name, _, scheme in pairs}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "rushlight-export",
        description="Compiles a Hugging Face model to one file: a language model, a text\n"
        "encoder, a speech recogniser, or an image classifier or backbone.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a name on the hub, or a folder")
    add("-o", "--output", required=True, metavar="OUT.rush", help="the file to write")
    add("--context", type=int, metavar="N", help="a language model's tokens; default: up to 32768")
    add(
        "--cache",
        choices=["fp32", "fp16", "int8"],
        help="keys and values; default: fp16 when quantizing",
    )
    add("--beams", type=int, metavar="N", help="of an encoder-decoder model; default: its own")
    for side in ("source", "target"):
        add(f"--{side}-language", metavar="TOKEN", help="of a translation model, such as fra_Latn")
    add(
        "--ignore-unsupported-settings",
        action="store_true",
        help="go on without the generation settings that cannot be applied",
    )
    add = parser.add_argument_group("as for `rushlight compile`").add_argument
    parsers: Any = {"integer": int, "positive": float, "number": float, "overrides": _overrides}
    for option in OPTIONS.values():
        # The export decides what state is shared, and reads no .pte.
        if not option.flag or option.keyword in ("share_state", "data"):
            continue
        add_flag = partial(add, *option.flag.split(","), dest=option.keyword, help=option.help)
        if option.kind == "bool":
            add_flag(action="store_false" if option.default else "store_true")
        else:
            add_flag(type=parsers.get(option.kind, str), metavar=option.value_name)
    parser.add_argument("--version", action="version", version=f"rushlight {rushlight.__version__}")
    return parser


def _print_costs(report: rushlight.Report) -> None:
    if any(layer.snr is not None for layer in report.layers):
        print(report, file=sys.stderr)
    elif report.outputs:
        worst = report.outputs[0]
        figures = f"{worst.snr:.1f} dB of signal to noise"
        if worst.kl is not None:
            figures = (
                f"KL divergence {worst.kl:.3g}, and the same top token at {worst.same_top:.0%}"
            )
        print(f"Against float32: {figures}", file=sys.stderr)


def main() -> None:
    parser = _parser()
    options: dict[str, Any] = vars(parser.parse_args())
    output = options.pop("output")
    # Exporting takes a while, so what would make compiling or saving fail is looked for first.
    if not output.endswith(".rush"):
        parser.error(f"{output}: expected a name that ends in .rush")
    try:
        native_options({key: options[key] for key in options.keys() & OPTIONS.keys()})
    except rushlight.Error as error:
        parser.error(str(error))
    if not os.path.isdir(os.path.dirname(output) or "."):
        sys.exit(f"error: {output}: there is no such folder")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        program = pretrained.export(**options)
        program.save(output)
    except rushlight.Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    if program.report is not None:
        _print_costs(program.report)
    print(f"Wrote {output} ({os.path.getsize(output) / 2**20:.1f} MiB)")


if __name__ == "__main__":
    main()
