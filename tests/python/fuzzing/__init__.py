"""Runs the targets of tests/cpp/fuzz, from seeds made of the tests' own programs."""
