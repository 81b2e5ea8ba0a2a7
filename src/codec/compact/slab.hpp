#pragma once

#include "codec/compact/residuals.hpp"

namespace allfold::codec {

/// Codes a stretch of an array, independently of the others.
class SlabCoder {
 public:
  using Values = std::span<const std::byte>;

  SlabCoder(const Grid& grid, Lags lags, std::string_view target);

  /// It takes at most one byte more than the values.
  [[nodiscard]] ByteWriter encode(Values values) const;
  void decode(std::span<const std::byte> slab, std::span<std::byte> values) const;

 private:
  enum class Form : std::uint8_t { stored, planes, predicted_bits, quantised };

  [[nodiscard]] ByteWriter encode_bits(Values values) const;
  /// It leaves out the planes before `first_plane`.
  [[nodiscard]] ByteWriter encode_bits(Values values, Form form, unsigned first_plane) const;
  /// Sets `exact_size` to what the values take that are not integers.
  [[nodiscard]] ByteWriter encode_integers(Values values, std::size_t& exact_size) const;
  void decode_bits(Form form, ByteReader& reader, std::span<std::byte> values) const;
  void decode_integers(ByteReader& reader, std::span<std::byte> values) const;
  /// Of values whose leading bits are predicted.
  [[nodiscard]] unsigned planes_below_top() const { return size_ == 8 ? 5 : size_ - 2; }

  Grid grid_;
  Lags lags_;
  std::string_view target_;
  Quantiser quantiser_;
  unsigned size_;
  CompactKernels kernels_;
};

}  // namespace allfold::codec
