#include "cli/bench/codec_trial.hpp"

#include "allfold/compress.hpp"
#include "cli/bench/timing.hpp"

namespace allfold::cli::bench {

CodecResult time_codec(const Field& field, int threads) {
  constexpr int operands = 2;
  std::vector<std::byte> values(field.size());
  const auto compressed = [&](int rank, int sharing, auto run) {
    field.input(rank, operands).write(0, values);
    std::vector<std::byte> buffer(max_compressed_size(field.count(), field.type()));
    run([&] {
      compress(values.data(), field.count(), field.type(), buffer,
               {.error_bound = field.bound(),
                .fill = field.fill(),
                .operands = sharing,
                .threads = threads});
    });
    return buffer;
  };
  const auto restore = [&](std::span<const std::byte> buffer) {
    decompress(buffer, values.data(), field.count(), field.type(), threads);
  };
  // Gives the ratio of a buffer that must hold the sum of the inputs up to `last`.
  const auto checked_ratio = [&](std::span<const std::byte> buffer, int last) {
    std::ranges::fill(values, std::byte{0x55});
    restore(buffer);
    if (!field.judge(0, last, operands)(0, values, Side::allfold)) {
      fail(ErrorCode::mpi, "bench: the codec broke its bound in {}",
           last == 0 ? "a round trip" : "a sum");
    }
    return static_cast<double>(field.size()) / static_cast<double>(inspect(buffer).size);
  };

  double seconds = 0;
  const auto whole = compressed(0, 1, [&](auto call) { seconds = time_alone(call); });
  const double ratio = checked_ratio(whole, 0);
  CodecResult result{field.size(), field.bound(), threads, {{"compress", seconds, ratio}}};
  result.steps.push_back({"decompress", time_alone([&] { restore(whole); }), ratio});

  const auto left = compressed(0, operands, [](auto call) { call(); });
  const auto right = compressed(1, operands, [](auto call) { call(); });
  std::vector<std::byte> total(max_sum_size(inspect(left)));
  seconds = time_alone([&] { add_compressed(left, right, total, threads); });
  result.steps.push_back({"add", seconds, checked_ratio(total, 1)});
  return result;
}

}  // namespace allfold::cli::bench
