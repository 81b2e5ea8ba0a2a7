#include "io/hdf5/parameters.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "compress/bound.hpp"
#include "core/error.hpp"

namespace allfold::io::hdf5 {
namespace {

constexpr unsigned parameters_version = 1;
constexpr std::array coded_types{Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                 Scalar::float64};
constexpr unsigned big_endian_flag = 1;
constexpr unsigned fill_flag = 2;

enum Place : std::size_t {
  version_at = 0,
  compact_at = 1,
  bound_at = 2,
  type_at = 4,
  flags_at = 5,
  fill_at = 6,
  shape_at = 8,
};

void append_real(std::vector<unsigned>& parameters, double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  parameters.push_back(static_cast<unsigned>(bits));
  parameters.push_back(static_cast<unsigned>(bits >> 32));
}

double real_at(std::span<const unsigned> parameters, Place place) {
  return std::bit_cast<double>(std::uint64_t{parameters[place + 1]} << 32 | parameters[place]);
}

}  // namespace

std::vector<unsigned> parameters_of(Choice choice) {
  compression::check_bound("error_bound", choice.error_bound);
  std::vector<unsigned> parameters{parameters_version, choice.compact ? 1U : 0U};
  append_real(parameters, choice.error_bound);
  return parameters;
}

std::vector<unsigned> parameters_of(Choice choice, const ChunkFormat& format) {
  std::vector<unsigned> parameters = parameters_of(choice);
  parameters.push_back(
      static_cast<unsigned>(std::ranges::find(coded_types, format.type) - coded_types.begin() + 1));
  parameters.push_back((format.big_endian ? big_endian_flag : 0) | (format.fill ? fill_flag : 0));
  append_real(parameters, format.fill.value_or(0));
  std::vector<std::size_t> shape = format.shape;
  while (shape.size() > most_parameters - shape_at) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  for (const std::size_t length : shape) {
    if (length > std::numeric_limits<unsigned>::max()) {
      fail(ErrorCode::invalid_count, "a chunk is {} values long, above the limit of 2^32", length);
    }
    parameters.push_back(static_cast<unsigned>(length));
  }
  return parameters;
}

Choice parse_choice(std::span<const unsigned> parameters) {
  if (!parameters.empty() && parameters[version_at] != parameters_version) {
    fail(ErrorCode::invalid_argument, "the parameters have version {}, but this Allfold reads {}",
         parameters[version_at], parameters_version);
  }
  if (parameters.size() < type_at || parameters[compact_at] > 1) {
    fail(ErrorCode::invalid_argument,
         "the parameters must be 1, then 1 for compact or 0 for fast, then the low and the high "
         "half of the bound as a float64");
  }
  const Choice choice{real_at(parameters, bound_at), parameters[compact_at] == 1};
  compression::check_bound("error_bound", choice.error_bound);
  return choice;
}

ChunkFormat parse_chunk_format(std::span<const unsigned> parameters) {
  if (parameters.size() <= shape_at || parameters[type_at] - 1 >= coded_types.size() ||
      parameters[flags_at] > (big_endian_flag | fill_flag)) {
    fail(ErrorCode::io, "the parameters do not describe a chunk of floats");
  }
  ChunkFormat format{.type = coded_types[parameters[type_at] - 1],
                     .big_endian = (parameters[flags_at] & big_endian_flag) != 0,
                     .shape = {parameters.begin() + shape_at, parameters.end()}};
  if ((parameters[flags_at] & fill_flag) != 0) format.fill = real_at(parameters, fill_at);
  return format;
}

}  // namespace allfold::io::hdf5
