#include "engine/device/local.hpp"

#include <algorithm>

#include "memory/device/staged_payload.hpp"

namespace allfold::engine {
namespace {

bool device_can_apply(Op op, const Layout& layout) {
  if (op.is(replace) || op.is(no_op)) return true;
  const auto element = layout.uniform_element();
  return op.is_builtin() &&
         (element ? memory::device_computes(*element)
                  : std::ranges::all_of(layout.mixed_elements(), memory::device_computes));
}

void combine_on_host(memory::Payload& inner, std::optional<Element> element, const ConstBuffer& in,
                     const Buffer& inout) {
  constexpr Bytes piece{128 << 10};
  const memory::Residence target = memory::residence_of(inout);
  memory::StagedPayload left{inner, element, {memory::residence_of(in)}};
  memory::StagedPayload right{inner, element, {target, target}};
  const Count units = inner.units_in(in);
  const Count step = std::min(units, std::max(Count{1}, piece / inner.unit_size()));
  const memory::Allocation operand{step * inner.unit_size()};
  const memory::Allocation result{step * inner.unit_size()};
  for (Count done; done < units; done += step) {
    const Count count = std::min(step, units - done);
    const std::size_t size = (count * inner.unit_size()).value();
    left.encode(in, done, operand.bytes().first(size));
    right.encode(inout, done, result.bytes().first(size));
    inner.combine(operand.data(), result.data(), result.data(), count);
    right.decode(result.bytes().first(size), inout, done);
  }
  left.finish();
  right.finish();
}

}  // namespace

void combine_anywhere(Op op, const ConstBuffer& in, const Buffer& inout, const Options& options) {
  const Layout& layout = *inout.layout;
  if (memory::device() == nullptr || inout.size().is_zero())
    return kernels::combine(op, layout, in.base, inout.base, inout.count);
  const memory::Residence source = memory::residence_of(in);
  const memory::Residence target = memory::residence_of(inout);
  memory::await_user_stream(options.stream, source, target);
  if (!source.is_on_device() && !target.is_on_device())
    return kernels::combine(op, layout, in.base, inout.base, inout.count);

  const memory::ProfiledRange range{"allfold reduce_local"};
  if (source.is_on_device() && target.is_on_device() && source.ordinal == target.ordinal &&
      device_can_apply(op, layout)) {
    const auto lane = memory::Lane::lease(target.ordinal);
    lane->queue().combine(op.builtin(), layout, in.base, inout.base, inout.base, inout.count);
    lane->queue().synchronize();
  } else if (const auto element = layout.uniform_element(); element && op.is_builtin()) {
    memory::ElementPayload payload{op.builtin(), *element};
    combine_on_host(payload, element, in, inout);
  } else {
    memory::ItemPayload payload{op, layout};
    combine_on_host(payload, std::nullopt, in, inout);
  }
}

}  // namespace allfold::engine
