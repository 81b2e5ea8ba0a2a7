#pragma once

#include <cstdint>
#include <cstring>

#include "graph/host/array.hpp"

namespace allfold::graph {

/// Reads the numbers of `Words` without a branch on their size.
struct WordReader {
  const std::byte* data;
  unsigned size_bits;
  std::uint64_t mask;

  std::uint64_t operator[](std::size_t index) const {
    std::uint64_t word = 0;
    std::memcpy(&word, data + (index << size_bits), sizeof word);
    return word & mask;
  }
};

/// Numbers of 64 bits, or of 32 where all fit, which halves what a plan takes to make and to walk.
class Words {
 public:
  Words() = default;
  Words(Count count, bool is_wide)
      : is_wide_{is_wide}, bytes_{(count + Count{1}).times(is_wide ? 8 : 4)} {}

  template <class Word>
  [[nodiscard]] Word* as() const {
    return reinterpret_cast<Word*>(bytes_.data());
  }
  [[nodiscard]] WordReader reader() const {
    return {bytes_.data(), is_wide_ ? 3U : 2U, is_wide_ ? UINT64_MAX : UINT32_MAX};
  }
  std::uint64_t operator[](std::size_t index) const { return reader()[index]; }

 private:
  bool is_wide_ = false;
  Array<std::byte> bytes_;
};

}  // namespace allfold::graph
