#include "memory/sum_payload.hpp"

#include "kernels/binned_sum.hpp"
#include "kernels/combine.hpp"
#include "kernels/pack.hpp"

namespace allfold::memory {
namespace {

/// Elements that lie apart pass through this on their way to a conversion or from one.
using ElementBatch = std::array<std::byte, 4096>;

std::size_t reals_in(Scalar scalar) { return scalar == real_part_of(scalar) ? 1 : 2; }

}  // namespace

bool SumPayload::can_reproduce(Scalar scalar) {
  const Scalar real = real_part_of(scalar);
  return real >= Scalar::float16 && real <= Scalar::float64;
}

SumPayload::Form SumPayload::reproducible(Scalar scalar, int contributions) {
  namespace binned = kernels::binned;
  const Scalar real = real_part_of(scalar);
  const auto& sums = kernels::active_kernels().sums().of(real);
  if (contributions <= 2) return {traits_of(real).size, sums.add_pair};
  if (contributions > binned::max_operands) {
    fail(ErrorCode::overflow, "a reproducible sum takes at most {} ranks, not {}",
         binned::max_operands, contributions);
  }
  const std::size_t limbs =
      real == Scalar::float64 ? binned::limb_count<double> : binned::limb_count<float>;
  return {limbs * sizeof(std::int64_t), sums.add_bins, sums.to_bins, sums.from_bins};
}

std::optional<SumPayload::Form> SumPayload::reproducible_at_once(Scalar scalar) {
  const Scalar real = real_part_of(scalar);
  const auto& sums = kernels::active_kernels().sums().of(real);
  if (sums.add_all == nullptr) return std::nullopt;
  return Form{.size = traits_of(real).size, .combine = sums.add_pair, .combine_all = sums.add_all};
}

SumPayload::Form SumPayload::widened(BuiltinOp op, Scalar scalar) {
  const auto& sums = kernels::active_kernels().sums().of(scalar);
  return {sizeof(float), kernels::array_kernel(op, {Scalar::float32}), sums.widen, sums.narrow};
}

Bytes SumPayload::unit_size_of(Scalar scalar, const Form& form) {
  return Bytes{form.size * reals_in(scalar)};
}

SumPayload::SumPayload(Scalar scalar, const Form& form)
    : Payload{unit_size_of(scalar, form), true},
      form_{form},
      element_size_{size_of({scalar})},
      reals_per_unit_{reals_in(scalar)} {}

Count SumPayload::units_in(const ConstBuffer& buffer) const {
  return buffer.size() / element_size_;
}

void SumPayload::encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) {
  const Count count = Bytes{wire.size()} / unit_size();
  if (form_.encode == nullptr) {
    kernels::gather(from, first, wire);
  } else if (from.layout->is_array(from.count)) {
    form_.encode(displace(from.layout->first_byte(from.base), to_offset(first * element_size_)),
                 wire.data(), count.value() * reals_per_unit_);
  } else {
    ElementBatch batch;
    const Count step = Bytes{batch.size()} / element_size_;
    for (Count done; done < count; done += step) {
      const Count length = std::min(step, count - done);
      kernels::gather(from, first + done, {batch.data(), (length * element_size_).value()});
      form_.encode(batch.data(), &wire[(done * unit_size()).value()],
                   length.value() * reals_per_unit_);
    }
  }
}

void SumPayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  const Count count = Bytes{wire.size()} / unit_size();
  if (form_.decode == nullptr) {
    kernels::scatter(wire, to, first);
  } else if (to.layout->is_array(to.count)) {
    form_.decode(wire.data(),
                 displace(to.layout->first_byte(to.base), to_offset(first * element_size_)),
                 count.value() * reals_per_unit_);
  } else {
    ElementBatch batch;
    const Count step = Bytes{batch.size()} / element_size_;
    for (Count done; done < count; done += step) {
      const Count length = std::min(step, count - done);
      form_.decode(&wire[(done * unit_size()).value()], batch.data(),
                   length.value() * reals_per_unit_);
      kernels::scatter({batch.data(), (length * element_size_).value()}, to, first + done);
    }
  }
}

void SumPayload::combine(const std::byte* left, const std::byte* right, std::byte* out,
                         Count count) {
  form_.combine(left, right, out, count.value() * reals_per_unit_);
}

bool SumPayload::is_wire_form(const ConstBuffer& buffer) const {
  return form_.encode == nullptr && buffer.layout->is_array(buffer.count);
}

}  // namespace allfold::memory
