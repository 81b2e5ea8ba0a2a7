#include "allfold/compress.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "compress/bound.hpp"
#include "compress/buffer_header.hpp"
#include "compress/engine.hpp"
#include "compress/fields.hpp"
#include "core/element.hpp"
#include "core/threads.hpp"

namespace allfold {
namespace {

using namespace compression;

std::size_t raw_size(std::size_t count, Scalar type) {
  if (type_code(type) == 0) {
    fail(ErrorCode::invalid_type, "the type must be float16, bfloat16, float32 or float64");
  }
  if (count > most_values) {
    fail(ErrorCode::invalid_count, "count is {}, above the limit of 2^43", count);
  }
  return size_of(Element{type}).times(count).value();
}

template <class Byte>
std::span<Byte> bytes_of_values(auto* values, std::size_t count, Scalar type) {
  if (values == nullptr && count != 0) fail(ErrorCode::invalid_buffer, "values is null");
  return {static_cast<Byte*>(values), raw_size(count, type)};
}

void check_apart(Input in, Input out) {
  const std::less<> before;
  if (!in.empty() && !out.empty() && before(in.data(), out.data() + out.size()) &&
      before(out.data(), in.data() + in.size())) {
    fail(ErrorCode::invalid_buffer, "the output overlaps an input");
  }
}

void check_room(Input out, std::size_t needed, const char* function) {
  if (out.size() < needed) {
    fail(ErrorCode::invalid_buffer, "out has {} bytes, but {} is {}", out.size(), function, needed);
  }
}

void check_options(const CompressOptions& options) {
  if (options.error_bound.has_value() == options.relative_bound.has_value()) {
    fail(ErrorCode::invalid_argument, "give exactly one of error_bound and relative_bound");
  }
  check_bound("error_bound", options.error_bound.value_or(0));
  check_bound("relative_bound", options.relative_bound.value_or(0));
  if (options.operands < 1 || options.operands > most_operands) {
    fail(ErrorCode::invalid_argument, "operands is {}, outside the range 1 to {}", options.operands,
         most_operands);
  }
  if (options.relative_bound && options.operands != 1) {
    fail(ErrorCode::invalid_argument,
         "operands is {}, but buffers that are to be summed need one error_bound, not a "
         "relative_bound each",
         options.operands);
  }
  if (options.compact && options.operands != 1)
    fail(ErrorCode::invalid_argument, "operands is {}, but compact buffers cannot be summed",
         options.operands);
  check_threads(options.threads);
}

void check_shape(std::span<const std::size_t> shape, std::size_t count) {
  Count values{std::ranges::count(shape, 0) == 0 ? 1U : 0U};
  for (const std::size_t length : shape) values = values.times(length);
  if (!shape.empty() && values != Count{count})
    fail(ErrorCode::invalid_count, "the shape has {} values, but count is {}", values.value(),
         count);
}

Opened open_buffer(const HeaderBytes& start, Input buffer, Input out) {
  const BufferHeader header = parse_header(start, buffer.size());
  check_apart(buffer.first(header.info.size), out);
  return {header, buffer.first(header.info.size).subspan(header_size)};
}

std::string terms_of(const CompressedInfo& info) {
  return fmt::format("{} values of {} with error_bound {}, fill {} and {} operands", info.count,
                     traits_of(info.type).name, info.error_bound,
                     info.fill ? fmt::format("{}", *info.fill) : "none", info.operands);
}

void check_summable(const CompressedInfo& left, const CompressedInfo& right) {
  const auto key = [](const CompressedInfo& info) {
    return std::tuple{info.type,
                      info.count,
                      info.error_bound,
                      info.operands,
                      info.fill.has_value(),
                      std::bit_cast<std::uint64_t>(info.fill.value_or(0))};
  };
  if (left.is_compact || right.is_compact)
    fail(ErrorCode::invalid_argument, "compact buffers cannot be summed");
  if (key(left) != key(right)) {
    fail(ErrorCode::mismatch, "left has {}, but right has {}", terms_of(left), terms_of(right));
  }
  if (left.summed + right.summed > left.operands) {
    fail(ErrorCode::invalid_argument,
         "this is a sum of {} buffers, but they were compressed with operands = {}",
         left.summed + right.summed, left.operands);
  }
}

}  // namespace

std::size_t max_compressed_size(std::size_t count, Scalar type) {
  constexpr std::size_t overhead = 64;
  const std::size_t raw = raw_size(count, type);
  return raw + raw / 100 + overhead;
}

std::size_t compress(const void* values, std::size_t count, Scalar type, std::span<std::byte> out,
                     const CompressOptions& options) {
  return named("compress", [&] {
    check_options(options);
    const Input in = bytes_of_values<const std::byte>(values, count, type);
    check_room(out, max_compressed_size(count, type), "max_compressed_size");
    check_apart(in, out);
    CompressedInfo info{.type = type,
                        .count = count,
                        .error_bound = options.error_bound.value_or(0),
                        .fill = options.fill,
                        .operands = options.operands,
                        .has_checksum = options.checksum,
                        .is_compact = options.compact};
    check_shape(options.shape, count);
    if (options.relative_bound) {
      info.error_bound = absolute_bound(*options.relative_bound, extremes_of(grid_of(info), in));
    }
    return encode_buffer(info, codec::Lags::of(options.shape), in, out, options.threads);
  });
}

CompressedInfo inspect(Input compressed) {
  return named("inspect",
               [&] { return parse_header(fetch_headers(compressed)[0], compressed.size()).info; });
}

void decompress(Input compressed, void* values, std::size_t count, Scalar type, int threads) {
  named("decompress", [&] {
    check_threads(threads);
    const auto out = bytes_of_values<std::byte>(values, count, type);
    const Opened opened = open_buffer(fetch_headers(compressed)[0], compressed, out);
    const CompressedInfo& info = opened.header.info;
    if (info.type != type || info.count != count) {
      fail(info.type != type ? ErrorCode::invalid_type : ErrorCode::invalid_count,
           "the buffer holds {} values of {}, but the output is {} of {}", info.count,
           traits_of(info.type).name, count, traits_of(type).name);
    }
    decode_buffer(opened, out, threads);
  });
}

std::size_t max_sum_size(const CompressedInfo& operand) {
  return (Bytes{header_size} + codec::max_sum_size(grid_of(operand), Count{operand.count})).value();
}

std::size_t add_compressed(Input left, Input right, std::span<std::byte> out, int threads) {
  return named("add_compressed", [&] {
    check_threads(threads);
    const std::array starts = fetch_headers(left, right);
    const Opened first = named("left", [&] { return open_buffer(starts[0], left, out); });
    const Opened second = named("right", [&] { return open_buffer(starts[1], right, out); });
    CompressedInfo info = first.header.info;
    check_summable(info, second.header.info);
    info.summed += second.header.info.summed;
    info.has_checksum |= second.header.info.has_checksum;
    check_room(out, max_sum_size(info), "max_sum_size");
    return add_buffers(info, first, second, out, threads);
  });
}

}  // namespace allfold
