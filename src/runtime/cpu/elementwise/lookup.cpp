#include "runtime/cpu/planes.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// `translate` does whole vectors from the start of a row, and says how many bytes that was.
#if defined(RUSHLIGHT_ISA_NEON)

class VectorTable {
 public:
  explicit VectorTable(const uint8_t* entries) : entries_(entries) {}

  // TBX leaves a lane alone if its index is beyond the 64 entries.
  int64_t translate(const uint8_t* from, uint8_t* to, int64_t count) const {
    uint8x16x4_t quarters[4];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 4; ++n) quarters[n] = vld1q_u8_x4(entries_ + 64 * n);
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
      const uint8x16_t index = vld1q_u8(from + i);
      uint8x16_t found = vqtbl4q_u8(quarters[0], index);
      RUSHLIGHT_UNROLL
      for (int n = 1; n < 4; ++n) {
        found = vqtbx4q_u8(found, quarters[n], vsubq_u8(index, vdupq_n_u8(64 * n)));
      }
      vst1q_u8(to + i, found);
    }
    return i;
  }

 private:
  const uint8_t* entries_;
};

#elif !defined(RUSHLIGHT_ISA_PORTABLE)

// A shuffle picks one of 16 bytes, or zero if the index is negative. Within each half of the table,
// an index that drops by 16 a time so picks from every piece up to its own. Each piece holds only
// how it differs from the one before.
class VectorTable {
 public:
  explicit VectorTable(const uint8_t* entries) {
    for (int i = 0; i < 256; ++i) {
      differences_[i] = static_cast<int8_t>(entries[i] ^ (i % 128 < 16 ? 0 : entries[i - 16]));
    }
  }

  int64_t translate(const uint8_t* from, uint8_t* to, int64_t count) const {
    constexpr int kBytes = 4 * kLanes;
    const hn::Repartition<int8_t, Floats> bytes;
    int64_t i = 0;
    for (; i + kBytes <= count; i += kBytes) {
      auto low = hn::LoadU(bytes, reinterpret_cast<const int8_t*>(from + i));
      auto high = low ^ hn::Set(bytes, INT8_MIN);
      auto found = hn::Zero(bytes);
      RUSHLIGHT_UNROLL
      for (int piece = 0; piece < 128; piece += 16) {
        found ^= hn::TableLookupBytesOr0(hn::LoadDup128(bytes, differences_ + piece), low) ^
                 hn::TableLookupBytesOr0(hn::LoadDup128(bytes, differences_ + 128 + piece), high);
        low = hn::SaturatedSub(low, hn::Set(bytes, 16));
        high = hn::SaturatedSub(high, hn::Set(bytes, 16));
      }
      hn::StoreU(found, bytes, reinterpret_cast<int8_t*>(to + i));
    }
    return i;
  }

 private:
  alignas(16) int8_t differences_[256];
};

#else

struct VectorTable {
  explicit VectorTable(const uint8_t* /*entries*/) {}
  static int64_t translate(const uint8_t* /*from*/, uint8_t* /*to*/, int64_t /*count*/) {
    return 0;
  }
};

#endif

}  // namespace

Step& lookup(const Op::Lookup& op, Planner& planner) {
  const auto& planes = planner.make<Planes>(all_loops(planner, std::array{&op.out, &op.x}));
  const auto& table = planner.make<VectorTable>(op.table.as<uint8_t>());
  const auto translate = [&](const Offsets& at, int64_t rows, int64_t columns, Scratch&) {
    const uint8_t* entries = op.table.as<uint8_t>();
    const int64_t to_stride = planes.column_strides()[0];
    const int64_t from_stride = planes.column_strides()[1];
    for (int64_t row = 0; row < rows; ++row) {
      uint8_t* to = op.out.as<uint8_t>() + at[0] + row * planes.row_strides()[0];
      const uint8_t* from = op.x.as<uint8_t>() + at[1] + row * planes.row_strides()[1];
      int64_t i = to_stride == 1 && from_stride == 1 ? table.translate(from, to, columns) : 0;
      for (; i < columns; ++i) to[i * to_stride] = entries[from[i * from_stride]];
    }
  };
  return planes.plan(planner, translate);
}

RUSHLIGHT_END_ISA
