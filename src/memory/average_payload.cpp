#include "memory/average_payload.hpp"

#include <array>
#include <cmath>

#include "kernels/beside.hpp"
#include "kernels/pack.hpp"
#include "memory/sum_payload.hpp"

namespace allfold::memory {

bool AveragePayload::takes(Element element) {
  return !element.is_pair() && SumPayload::can_reproduce(element.value);
}

AveragePayload::AveragePayload(Payload& sum, Element element, int operands,
                               std::optional<double> fill)
    : Payload{sum.unit_size(), true},
      sum_{sum},
      element_{Layout::of(element)},
      operands_{operands},
      fill_{fill} {}

void AveragePayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  const Scalar scalar = element_.root().element.value;
  scalar == Scalar::float64 || scalar == Scalar::complex128 ? decode_as<double>(wire, to, first)
                                                            : decode_as<float>(wire, to, first);
}

template <class Real>
void AveragePayload::decode_as(std::span<const std::byte> wire, const Buffer& to, Count first) {
  alignas(64) std::array<Real, 1024> batch;
  const bool is_widened = element_.size() < Bytes{sizeof(Real)};
  const Bytes width = std::max(element_.size(), Bytes{sizeof(Real)});
  const Count count = Bytes{wire.size()} / unit_size();
  const Count step = Bytes{sizeof batch} / width;
  const auto divisor = static_cast<Real>(operands_);
  for (Count done; done < count; done += step) {
    const Count length = std::min(step, count - done);
    const auto sums = wire.subspan((done * unit_size()).value(), (length * unit_size()).value());
    const auto reals = std::span{batch}.first((length * width).value() / sizeof(Real));
    is_widened ? void(std::memcpy(batch.data(), sums.data(), sums.size()))
               : sum_.decode(sums, {batch.data(), length, &element_}, Count{});
    if (fill_) {
      const auto fill = static_cast<Real>(*fill_);
      const Real neighbour = std::isfinite(fill) ? kernels::beside(fill) : fill;
      for (Real& value : reals) {
        const Real mean = value / divisor;
        value = value == fill ? fill : mean == fill ? neighbour : mean;
      }
    } else {
      for (Real& value : reals) value /= divisor;
    }
    is_widened ? sum_.decode(std::as_bytes(reals), to, first + done)
               : kernels::scatter(std::as_bytes(reals), to, first + done);
  }
}

}  // namespace allfold::memory
