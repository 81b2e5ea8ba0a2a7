#include <cmath>

#include "allfold/compress.hpp"
#include "memory/device/reachable.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {

void time_codec(const Scale& scale) {
  constexpr double target = 500;
  const CompressOptions options{.error_bound = 1e-3, .operands = 2, .checksum = false};
  std::vector<float> field(scale.kernel_size.value() / sizeof(float));
  for (std::size_t index = 0; index < field.size(); ++index)
    field[index] = static_cast<float>(std::sin(1e-2 * static_cast<double>(index)));
  std::vector<std::byte> packed(max_compressed_size<float>(field.size()));
  const std::size_t size = compress(std::span{field}, packed, options);
  std::vector<std::byte> total(max_sum_size(inspect(packed)));
  const std::size_t total_size = add_compressed(packed, packed, total);

  using memory::Reachable;
  const Reachable values{std::as_bytes(std::span{field}), 0, Reachable::Use::read};
  const Reachable stream{packed, 0, Reachable::Use::write};
  const Reachable sums{total, 0, Reachable::Use::write};
  const auto row = [&](std::string_view name, const Reachable& result,
                       std::span<const std::byte> expected, FunctionRef<void()> call) {
    const double rate = static_cast<double>(values.bytes().size()) /
                        median_of(scale, [&] { return seconds_of(call); }) / 1e9;
    std::vector<std::byte> actual(expected.size());
    memory::copy_anywhere(result.bytes().first(actual.size()), actual.data());
    if (!std::ranges::equal(actual, expected))
      fail(ErrorCode::device, "{} differs from the CPU's", name);
    fmt::print("{:<40}{:>10.1f}{:>10}{}\n", name, rate, target, rate < target ? "  missed" : "");
  };
  fmt::print("\n{:<40}{:>10}{:>10}\n", "Codec, in bytes of values", "GB/s", "target");
  row("compress", stream, std::span{packed}.first(size), [&] {
    compress(values.bytes().data(), field.size(), Scalar::float32, stream.bytes(), options);
  });
  row("add", sums, std::span{total}.first(total_size),
      [&] { add_compressed(stream.bytes(), stream.bytes(), sums.bytes()); });
  decompress(packed, std::span{field});
  row("decompress", values, std::as_bytes(std::span{field}),
      [&] { decompress(stream.bytes(), values.bytes().data(), field.size(), Scalar::float32); });
}

}  // namespace allfold::gpu_bench
