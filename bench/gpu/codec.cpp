#include <cmath>

#include "allfold/compress.hpp"
#include "checked_array.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {

namespace {

void time_codec(const Scale& scale, bool has_checksum) {
  constexpr double target = 500;
  const CompressOptions options{.error_bound = 1e-3, .operands = 2, .checksum = has_checksum};
  std::vector<float> field(scale.kernel_size.value() / sizeof(float));
  for (std::size_t index = 0; index < field.size(); ++index)
    field[index] = static_cast<float>(std::sin(1e-2 * static_cast<double>(index)));
  std::vector<std::byte> packed(max_compressed_size<float>(field.size()));
  const DeviceCopy stream{packed};
  const std::size_t size = compress(std::span{field}, packed, options);
  std::vector<std::byte> total(max_sum_size(inspect(packed)));
  const DeviceCopy sums{total};
  const std::size_t total_size = add_compressed(packed, packed, total);

  const DeviceCopy values{std::as_bytes(std::span{field})};
  const auto row = [&](std::string_view name, const DeviceCopy& result,
                       std::span<const std::byte> expected, FunctionRef<void()> call) {
    const double rate = static_cast<double>(values.bytes().size()) /
                        median_of(scale, [&] { return seconds_of(call); }) / 1e9;
    result.check(name, expected);
    fmt::print("{:<40}{:>10.1f}{:>10}{}\n",
               fmt::format("{}{}", name, has_checksum ? ", with the checksum" : ""), rate, target,
               verdict(rate, target));
  };
  row("compress", stream, std::span{packed}.first(size), [&] {
    compress(values.bytes().data(), field.size(), Scalar::float32, stream.bytes(), options);
  });
  row("add", sums, std::span{total}.first(total_size),
      [&] { add_compressed(stream.bytes(), stream.bytes(), sums.bytes()); });
  decompress(packed, std::span{field});
  row("decompress", values, std::as_bytes(std::span{field}),
      [&] { decompress(stream.bytes(), values.bytes().data(), field.size(), Scalar::float32); });
}

}  // namespace

void time_codec(const Scale& scale) {
  fmt::print("\n{:<40}{:>10}{:>10}\n", "Codec, in bytes of values", "GB/s", "target");
  for (const bool has_checksum : {false, true}) time_codec(scale, has_checksum);
}

}  // namespace allfold::gpu_bench
