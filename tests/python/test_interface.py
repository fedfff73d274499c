"""What programs are written against may grow, but never shrink.

tests/data/interface.txt has a line for each part. After adding one, run this file to record it.
"""

import inspect
import re
import subprocess

import rushlight
from bench.options import ROOT

RECORD = ROOT / "tests/data/interface.txt"
BUILD = ROOT / "build/dev"


def output_of(*command):
    return subprocess.check_output(command, text=True)


def c_parts():
    yield from parts_of_header("rushlight.h", "librushlight.so")
    yield from parts_of_header("tasks.h", "librushlight_toolkit.so")


def parts_of_header(name, library):
    exported = output_of("nm", "-D", "--defined-only", BUILD / "lib" / library)
    header = output_of("cc", "-fpreprocessed", "-E", "-P", ROOT / "include/rushlight" / name)
    header = " ".join(re.sub(r"^#.*", "", header, flags=re.M).split())
    for declaration, function in re.findall(r"; ([\w *]+ (rushlight_\w+)\([^;]*)(?=;)", header):
        assert f" {function}\n" in exported
        yield f"c {declaration}"
    yield from (f"c {constant}" for constant in re.findall(r"RUSHLIGHT_\w+ = \d+", header))
    for kind, fields in re.findall(r"struct (\w+) \{(.*?); \}", header):
        yield from (f"c {kind}[{i}] {field.strip()}" for i, field in enumerate(fields.split(";")))


def python_parts(owner=rushlight, prefix="rushlight"):
    names = getattr(owner, "__all__", None) or [
        x for x in vars(owner) if x[0] != "_" or x == "__call__"
    ]
    for name in names:
        member, path = getattr(owner, name), f"{prefix}.{name}"
        yield f"python {path}"
        if inspect.ismodule(member) or inspect.isclass(member):
            yield from python_parts(member, path)
        if inspect.isclass(member):
            yield from (
                f"python {path}.{field}"
                for field in inspect.get_annotations(member)
                if field[0] != "_"
            )
            # Users make only these themselves.
            made = ("Classifier", "Embedder", "Generator", "Tokenizer", "Transcriber")
            member = member.__init__ if name in made else None
        if inspect.isfunction(member):
            for index, parameter in enumerate(inspect.signature(member).parameters.values()):
                place = "" if parameter.kind >= parameter.KEYWORD_ONLY else f"[{index}]"
                yield f"python {path}{place} {parameter.replace(annotation=parameter.empty)}"


def flag_parts():
    def flags(*command):
        text = output_of(*command, "--help").split("Examples:")[0]
        return re.findall(r"(?:^ +|, ?)(--?[a-z][\w-]*)", text, re.M)

    program = BUILD / "bin/rushlight"
    listing = re.search(r"subcommands:(.*)Examples:", output_of(program, "--help"), re.S | re.I)
    for command in re.findall(r"^  (\w+)", listing[1], re.M):
        yield from (f"cli rushlight {command} {flag}" for flag in flags(program, command))
    yield from (f"cli rushlight-export {flag}" for flag in flags(BUILD / "bin/rushlight-export"))


def all_parts():
    return {*c_parts(), *python_parts(), *flag_parts()}


def test_nothing_is_removed_and_all_is_recorded():
    recorded, present = set(RECORD.read_text().splitlines()), all_parts()
    assert recorded - present == set()
    assert present - recorded == set()


if __name__ == "__main__":
    earlier = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted(all_parts() | set(earlier))))
