// The device's kernels against the CPU's plain reference.
#include "../kernels/operands.hpp"
#include "device_twin.hpp"
#include "kernels/combine.hpp"
#include "kernels/pack.hpp"
#include "memory/device/queue.hpp"

namespace allfold::testing {
namespace {

using memory::Flat;
using memory::MemoryKind;

class DeviceKernels : public OnDevice {
 protected:
  using Memory = std::vector<std::byte>;

  Memory random_bytes(std::size_t size) {
    Memory bytes(size);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    return bytes;
  }

  Random random{1};
};

TEST_F(DeviceKernels, CombineMatchesTheReferenceForEveryOpAndElement) {
  memory::DeviceQueue queue{0};
  for (const Element element : all_elements()) {
    if (!memory::device_computes(element)) continue;
    const Layout layout = Layout::of(element);
    for (const BuiltinOp op : ops_for(element)) {
      for (const std::size_t start : {std::size_t{16}, draw<std::size_t>(random, 1, 15)}) {
        const Count count{draw<std::size_t>(random, 1, 400)};
        const std::size_t span = layout.footprint(count).size().value();
        Memory left(start + (count * layout.extent()).value());
        Memory right = random_bytes(left.size());
        fill_operands(random, element, std::span{left}.subspan(start));
        fill_operands(random, element, std::span{right}.subspan(start));
        Memory expected = right;
        kernels::kernels_for("reference")
            .array(op, element)(&left[start], &expected[start], &expected[start], count.value());

        const DeviceTwin in{std::span{left}.first(start + span), MemoryKind::device};
        const DeviceTwin inout{std::span{right}.first(start + span), MemoryKind::device};
        queue.combine(op, layout, in.at(&left[start]), inout.at(&right[start]),
                      inout.at(&right[start]), count);
        queue.synchronize();
        inout.download();
        unify_nans(op, element, std::span{right}.subspan(start));
        unify_nans(op, element, std::span{expected}.subspan(start));
        ASSERT_TRUE(right == expected)
            << name_of(op) << " of " << name_of(element) << " at " << start;
      }
    }
  }
}

TEST_F(DeviceKernels, PackUnpackAndCombineMatchTheCpuOnRandomLayouts) {
  constexpr std::array integers{element_of<std::uint8_t>, element_of<short>, element_of<int>,
                                element_of<long>};
  constexpr std::array pairs{element_of<Loc<short, int>>, element_of<Loc<double, int>>,
                             element_of<Loc<long double, int>>, element_of<Loc<char, long>>};
  memory::DeviceQueue queue{0};
  for (int trial = 0; trial < 400; ++trial) {
    const bool has_pairs = trial % 2 == 0;
    const Layout layout =
        random_layout(random, has_pairs ? std::span<const Element>{pairs} : integers).layout;
    const Count count{draw<std::size_t>(random, 1, 70)};
    const std::size_t size = (count * layout.size()).value();
    const auto begin = draw<std::size_t>(random, 0, size - 1);
    const PayloadRange range{Bytes{begin}, Bytes{draw<std::size_t>(random, 1, size - begin)}};
    Memory source = random_bytes(layout.footprint(count).size().value());
    Memory target = random_bytes(source.size());
    Memory packed(range.size.value());
    Memory expected = target;
    Memory expected_packed = packed;
    const auto base = [&](Memory& bytes) { return layout.base_within(bytes.data(), count); };
    const BuiltinOp op = has_pairs ? no_op : sum;
    kernels::pack({base(source), count, &layout}, range.begin, expected_packed);
    kernels::unpack(expected_packed, {base(expected), count, &layout}, range.begin);
    kernels::combine(op, layout, base(source), base(expected), count);

    const DeviceTwin from{source, MemoryKind::device};
    const DeviceTwin to{target, MemoryKind::device};
    const DeviceTwin flat{packed, MemoryKind::device};
    queue.read({from.at(base(source)), count, &layout}, range, Flat::packed,
               flat.at(packed.data()));
    queue.write(flat.at(packed.data()), Flat::packed, {to.at(base(target)), count, &layout}, range);
    queue.combine(op, layout, from.at(base(source)), to.at(base(target)), to.at(base(target)),
                  count);
    queue.synchronize();
    flat.download();
    to.download();
    ASSERT_TRUE(packed == expected_packed && target == expected) << "trial " << trial;
  }
}

TEST_F(DeviceKernels, ReproducibleSumsMatchTheReference) {
  memory::DeviceQueue queue{0};
  for (const Scalar real : {Scalar::float16, Scalar::bfloat16, Scalar::float32, Scalar::float64}) {
    const auto& sums = kernels::kernels_for("reference").sums().of(real);
    for (const std::size_t arrays : {2, 3, 7}) {
      if (arrays > 2 && sums.add_all == nullptr) continue;
      constexpr std::size_t count = 999;
      const std::size_t size = count * size_of({real}).value();
      Memory all(arrays * size);
      fill_operands(random, {real}, all);
      const DeviceTwin twin{all, MemoryKind::device};
      std::vector<const std::byte*> operands(arrays);
      for (std::size_t array = 0; array < arrays; ++array) operands[array] = &all[array * size];
      Memory expected = all;
      arrays == 2 ? sums.add_pair(operands[0], operands[1], expected.data(), count)
                  : sums.add_all(operands, expected.data(), count);
      for (const std::byte*& operand : operands) operand = twin.at(operand);
      queue.add_reproducibly(real, operands, twin.at(all.data()), Count{count});
      queue.synchronize();
      twin.download();
      ASSERT_TRUE(all == expected) << arrays << " arrays of " << name_of({real});
    }
  }
}

// Only the pages of the blocks are touched, so in the interpreter this takes no memory.
TEST_F(DeviceKernels, BlocksMayLieBeyondFourGigabytes) {
  constexpr std::int64_t stride = (std::int64_t{1} << 31) + 4;
  const Layout layout = Layout::of(element_of<int>).resized(Offset{}, Offset{stride});
  const auto spread = memory::allocate_with_device({MemoryKind::device}, Bytes{2 * stride + 4});
  DeviceVector<int> numbers{{1, 2, 3}};
  auto* flat = reinterpret_cast<std::byte*>(numbers.data());
  memory::DeviceQueue queue{0};
  queue.write(flat, Flat::packed, {spread.get(), Count{3}, &layout}, {Bytes{}, Bytes{12}});
  queue.copy(spread.get() + 2 * stride, flat, sizeof(int));
  queue.synchronize();
  EXPECT_EQ(numbers.read()[0], 3);
}

}  // namespace
}  // namespace allfold::testing
