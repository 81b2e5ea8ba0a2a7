#pragma once

#include "codec/compact/predictor.hpp"

namespace allfold::codec {

/// Takes the tops of a slab's chunks in order, and then writes their residuals.
class ResidualWriter {
 public:
  ResidualWriter(const CompactKernels& kernels, const Predictor& predictor, std::size_t count);

  void add(Tops& tops, std::size_t count);
  void write(ByteWriter& writer) const;

 private:
  const CompactKernels& kernels_;
  Predictor predictor_;
  History history_{predictor_};
  std::vector<std::uint8_t> widths_;
  std::size_t groups_ = 0;
  Scratch<> memory_;
  SectionCursors<std::byte> starts_{};
  SectionCursors<std::byte> cursors_{};
};

/// Gives the tops of a slab's chunks in order. `reader` must outlive it.
class ResidualReader {
 public:
  ResidualReader(const CompactKernels& kernels, Lags lags, std::size_t count, ByteReader& reader);

  /// The gaps are set already.
  void take(Tops& tops, std::size_t count);

 private:
  const CompactKernels& kernels_;
  Predictor predictor_;
  History history_{predictor_};
  const std::uint8_t* widths_;
  SectionCursors<const std::byte> cursors_{};
};

}  // namespace allfold::codec
