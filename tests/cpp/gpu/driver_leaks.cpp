// Mesa and its compiler do not free all that they make for a shader.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(readability-identifier-naming)
  return "leak:libvulkan_lvp\nleak:libLLVM\n";
}
