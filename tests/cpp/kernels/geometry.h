// The windows that convolutions and pools are tried with.
#pragma once

#include "kernels/operand.h"

namespace rushlight::test {

struct Geometry {
  Shape size = {3, 3};
  Shape stride = {1, 1};
  Shape padding = {1, 1, 1, 1};  // Top, left, bottom, right.
  Shape dilation = {1, 1};

  Shape integers() const {
    return {stride[0],  stride[1],  dilation[0], dilation[1],
            padding[0], padding[1], padding[2],  padding[3]};
  }
  int64_t output(int axis, int64_t input) const {
    const int64_t room = input + padding[axis] + padding[axis + 2];
    return (room - (size[axis] - 1) * dilation[axis] - 1) / stride[axis] + 1;
  }
};

inline std::vector<Geometry> odd_windows() {
  return {{},
          {{1, 1}, {1, 1}, {0, 0, 0, 0}},
          {{1, 1}, {2, 2}, {0, 0, 0, 0}},
          {{1, 1}, {1, 1}, {2, 1, 0, 3}},
          {{3, 3}, {2, 2}},
          {{3, 3}, {2, 2}, {0, 0, 1, 1}},
          {{3, 3}, {1, 1}, {2, 3, 2, 3}, {2, 3}},
          {{5, 5}, {1, 1}, {2, 2, 2, 2}},
          {{5, 5}, {2, 2}, {2, 2, 2, 2}},
          {{7, 7}, {1, 1}, {3, 3, 3, 3}},
          {{7, 7}, {2, 2}, {3, 3, 3, 3}},
          {{2, 3}, {3, 1}, {0, 4, 3, 0}, {2, 1}},
          {{1, 4}, {1, 3}, {0, 0, 0, 0}},
          {{4, 4}, {4, 4}, {0, 0, 0, 0}}};
}

inline Geometry dilated_square(int64_t size, int64_t dilation) {
  return {{size, size}, {1, 1}, Shape(4, size / 2 * dilation), {dilation, dilation}};
}

/// Images that are wide enough for such a window to be taken as a dense one among spaced pixels.
inline std::vector<std::pair<Shape, Geometry>> dilated_squares() {
  return {{{2, 35, 7, 21}, dilated_square(5, 2)},
          {{2, 19, 2, 16}, dilated_square(3, 3)},
          {{1, 16, 9, 33}, {{3, 3}, {1, 1}, {0, 5, 1, 0}, {4, 4}}},
          {{1, 21, 6, 13}, {{2, 4}, {1, 1}, {1, 3, 0, 2}, {2, 2}}},
          {{1, 3, 3, 513}, dilated_square(3, 2)}};
}

}  // namespace rushlight::test
