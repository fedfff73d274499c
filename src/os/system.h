// What a process can find out about its user and its machine.
#pragma once

#include <cstdio>
#include <ctime>

#include "os/file.h"

namespace rushlight::os {

bool is_terminal(std::FILE* stream);
std::tm local_time();
/// The folder for all of this user's caches, or an empty string.
Path cache_folder();
/// Whether this is an Arm CPU with SDOT and UDOT, which only the kernel can query.
bool has_arm_dot_product();

}  // namespace rushlight::os
