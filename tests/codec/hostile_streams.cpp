#include "hostile_streams.hpp"

#include <string>
#include <vector>

#include "codec/coder.hpp"
#include "codec/compact/compact.hpp"
#include "core/scalar_table.hpp"
#include "kernels/target.hpp"

namespace allfold::testing {

Verdict try_stream(const codec::Grid& grid, BuiltinOp op, std::size_t count,
                   std::span<const std::byte> stream) {
  std::optional<std::string> expected;
  bool is_accepted = false;
  for (const std::string_view target : kernels::available_targets()) {
    const codec::Coder coder{grid, 1, target};
    const std::vector<std::byte> zeros(count * traits_of(grid.scalar).size);
    std::vector<std::byte> values = zeros;
    std::vector<std::byte> out(codec::max_sum_size(grid, Count{count}).value());
    std::string results;
    const auto record = [&](const std::vector<std::byte>& bytes, Bytes size) {
      results.append(reinterpret_cast<const char*>(bytes.data()), size.value());
    };
    const auto attempt = [&](const auto& call) {
      try {
        call();
        return true;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::io) throw;
        results += error.what();
        return false;
      }
    };
    is_accepted = attempt([&] {
      coder.decode(stream, values);
      record(values, Bytes{values.size()});
      coder.decode_combined(op, stream, stream, values);
      record(values, Bytes{values.size()});
    });
    attempt([&] { record(out, coder.combine(op, Count{count}, stream, stream, out)); });
    attempt([&] { record(out, coder.combine_with_values(op, stream, zeros, out)); });
    if (expected && results != *expected) return Verdict::targets_disagree;
    expected = results;
  }
  return is_accepted ? Verdict::accepted : Verdict::refused;
}

Verdict try_compact_stream(const codec::Grid& grid, std::size_t count,
                           std::span<const std::byte> stream) {
  std::vector<std::optional<std::vector<std::byte>>> results;
  for (const std::string_view target : kernels::available_targets()) {
    std::vector<std::byte> values(count * traits_of(grid.scalar).size);
    try {
      decode_compact(grid, stream, values, 1, target);
      results.emplace_back(values);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::io) throw;
      results.emplace_back();
    }
    if (results.back() != results.front()) return Verdict::targets_disagree;
  }
  return results.front() ? Verdict::accepted : Verdict::refused;
}

}  // namespace allfold::testing
