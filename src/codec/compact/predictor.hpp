#pragma once

#include "codec/compact/compact.hpp"
#include "codec/compact/kernels.hpp"
#include "codec/compact/sections.hpp"
#include "core/function_ref.hpp"

namespace allfold::codec {

/// The top of a value, unless it is a gap.
using TopAt = FunctionRef<std::optional<std::int32_t>(std::size_t index)>;

/// By least squares, on a sample of `count` values.
Predictor fit_predictor(Lags lags, std::size_t count, TopAt top_at);

void write_weights(const Predictor& predictor, ByteWriter& writer);
Predictor read_predictor(Lags lags, ByteReader& reader);

/// The differences that a predictor may look back on, which are zeros before a slab.
class History {
 public:
  explicit History(const Predictor& predictor);

  /// Room for those of the next chunk.
  float* next();

 private:
  std::size_t reach_;
  std::size_t used_;
  std::vector<float> differences_;
};

}  // namespace allfold::codec
