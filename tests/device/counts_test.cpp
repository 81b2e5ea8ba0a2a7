// What the kernels cost, as the interpreter counts it. Counts are exact, so limits can be tests.
#include <cmath>

#include "allfold/compress.hpp"
#include "device_twin.hpp"
#include "memory/device/queue.hpp"

namespace allfold::testing {
namespace {

class DeviceCounts : public InInterpreter {
 protected:
  /// After one call, which fills the pools.
  static ptx::Counts counts_of(std::string_view name, std::size_t units, FunctionRef<void()> call) {
    call();
    interpreter()->runs_blocks_in_order = true;
    interpreter()->counts = {};
    call();
    ptx::Counts counts = interpreter()->counts;
    counts.instructions /= units;
    fmt::print("{}: {} instructions, {:.1f} sectors a request, {} launches, {} synchronisations\n",
               name, counts.instructions,
               static_cast<double>(counts.sectors) / static_cast<double>(counts.requests),
               counts.launches, counts.synchronisations);
    EXPECT_EQ(counts.allocations, 0U) << name;
    return counts;
  }
};

TEST_F(DeviceCounts, TheCodecTakesFewInstructionsAndWaits) {
  constexpr std::size_t chunks = 48;
  std::vector<float> field(chunks * 4096);
  for (std::size_t index = 0; index < field.size(); ++index)
    field[index] = static_cast<float>(std::sin(1e-2 * static_cast<double>(index)));
  DeviceVector values{field};
  DeviceVector packed{std::vector<std::byte>(max_compressed_size<float>(field.size()))};
  DeviceVector total{std::vector<std::byte>(2 * packed.span().size())};
  const auto expect_at_most = [&](const char* name, unsigned instructions, unsigned waits,
                                  FunctionRef<void()> call) {
    const ptx::Counts counts = counts_of(name, chunks, call);
    EXPECT_LE(counts.instructions, instructions) << name;
    EXPECT_LE(counts.sectors, 4 * counts.requests) << name;
    EXPECT_EQ(counts.synchronisations, waits) << name;
    EXPECT_LE(counts.bus_bytes, 200U) << name;
  };
  expect_at_most("compress", 10'000, 1, [&] {
    compress(values.span(), packed.span(), {.error_bound = 1e-3, .operands = 2});
  });
  // The host must first read the buffers' headers.
  expect_at_most("decompress", 8'000, 2, [&] { decompress(packed.span(), values.span()); });
  expect_at_most("add", 16'000, 2,
                 [&] { add_compressed(packed.span(), packed.span(), total.span()); });
}

TEST_F(DeviceCounts, SumsOfSixteenBitFloatsCostLittleMoreThanThoseOfFloats) {
  constexpr std::size_t vectors = 1024;
  DeviceVector data{std::vector<std::byte>(vectors * 16)};
  memory::DeviceQueue queue{0};
  const auto instructions = [&](Scalar scalar) {
    return counts_of(traits_of(scalar).name, vectors / 32,
                     [&] {
                       queue.combine(sum, Layout::of({scalar}), data.data(), data.data(),
                                     data.data(), Bytes{vectors * 16} / size_of({scalar}));
                       queue.synchronize();
                     })
        .instructions;
  };
  const std::uint64_t of_floats = instructions(Scalar::float32);
  for (const Scalar scalar : {Scalar::float16, Scalar::bfloat16})
    EXPECT_LE(instructions(scalar), of_floats + 8 * 10);  // PTX has a move around each conversion.
}

}  // namespace
}  // namespace allfold::testing
