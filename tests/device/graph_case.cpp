#include "graph_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/element.hpp"
#include "core/floats.hpp"

namespace allfold::testing {
namespace {

/// Of guards, and of outputs before they are written. Every type holds it exactly.
constexpr double untouched = 768;

std::vector<std::byte> stored_as(Scalar type, const std::vector<double>& values) {
  return with_float(type, [&]<class T>(T stored) {
    std::vector<std::byte> bytes(values.size() * sizeof(T));
    for (std::size_t at = 0; at < values.size(); ++at) {
      if constexpr (sizeof(T) == 2) {
        stored = T::from_float(static_cast<float>(values[at]));
      } else {
        stored = static_cast<T>(values[at]);
      }
      std::memcpy(&bytes[at * sizeof(T)], &stored, sizeof(T));
    }
    return bytes;
  });
}

double stored_value(Scalar type, const std::vector<std::byte>& bytes, std::size_t at) {
  return with_float(type, [&]<class T>(T stored) -> double {
    std::memcpy(&stored, &bytes[at * sizeof(T)], sizeof(T));
    return static_cast<std::conditional_t<sizeof(T) == 2, float, T>>(stored);
  });
}

}  // namespace

TwinEdges::TwinEdges(const graph::Shape& limits, const std::array<Ids, 3>& ids, unsigned narrow)
    : shape{limits}, host_arrays_{ids} {
  unsigned which = 0;
  for (const auto member : {&graph::Edges::row, &graph::Edges::column, &graph::Edges::type}) {
    Ids& array = host_arrays_.at(which);
    const std::size_t size = array.size();
    if (size == 0) return;
    const Scalar type = (narrow >> which++ & 1) != 0 ? Scalar::int32 : Scalar::int64;
    if (type == Scalar::int32) {
      const std::vector<std::int32_t> halves(array.begin(), array.end());
      std::memcpy(array.data(), halves.data(), size * sizeof(std::int32_t));
    }
    arrays_.push_back(std::make_unique<DeviceVector<std::int64_t>>(array));
    on_host.*member = {array.data(), size, type};
    on_device.*member = {arrays_.back()->data(), size, type};
  }
}

std::array<TwinEdges::Ids, 3> TwinEdges::skewed(const graph::Shape& shape, std::size_t size,
                                                unsigned seed) {
  std::mt19937 random{seed};
  const auto ids = [&](std::size_t limit) {
    Ids drawn(size);
    for (std::int64_t& id : drawn) {
      const double share = std::pow(std::uniform_real_distribution{}(random), 4);
      id = static_cast<std::int64_t>(share * static_cast<double>(limit - 1));
    }
    return drawn;
  };
  return {ids(shape.rows), ids(shape.columns), ids(shape.relations)};
}

GraphCase::GraphCase(const TwinEdges& edges, const GraphCall& call) : edges_{edges}, call_{call} {
  const graph::Shape& shape = edges.shape;
  for (auto* places : {&operands_, &gradients_}) {
    const bool is_input = places == &operands_;
    *places = {add(edges.on_host.row.size, call.heads, is_input),
               add(shape.relations, call.width, is_input),
               add(shape.columns, call.width, is_input)};
  }
  for (unsigned slot = 0; slot < (call.aggregate == graph::Aggregate::pna ? 4 : 1); ++slot) {
    out_.at(slot) = add(shape.rows, call.width, false);
    out_gradient_.at(slot) = add(shape.rows, call.width, true);
  }
  add(0, 0, false);
  if (call.data == GraphCall::Data::with_nan) start_[operands_[2].first] = std::nan("");
  if (call.data == GraphCall::Data::infinite) {
    for (std::size_t at = 0; at < shape.columns * call.width; ++at)
      start_[operands_[2].first + at] = at % 2 == 0 ? INFINITY : -INFINITY;
    const Place& squares = out_gradient_[graph::squares_slot];
    std::fill_n(&start_[squares.first], squares.rows * squares.width, 0);
  }
  host_ = stored_as(call.type, start_);
  device_.emplace(host_);
}

GraphCase::Place GraphCase::add(std::size_t rows, std::size_t width, bool is_input) {
  start_.resize(start_.size() / 8 * 8 + 16 + call_.lead, untouched);
  const Place place{start_.size(), rows, width};
  start_.resize(start_.size() + rows * width, untouched);
  for (std::size_t at = place.first; is_input && at < start_.size(); ++at) {
    start_[at] = call_.data == GraphCall::Data::reals
                     ? std::uniform_real_distribution{-1.0, 1.0}(random_)
                     : static_cast<double>(random_() % 5) - 2;
  }
  return place;
}

void GraphCase::run(const graph::Plan& plan, std::byte* array, void* stream) const {
  const auto at = [&](const Place& place, bool is_given = true) -> graph::Matrix {
    if (!is_given) return {};
    return {array + size_of({call_.type}).times(place.first).value(), place.rows, place.width,
            call_.type};
  };
  const graph::Messages messages{at(operands_[0], call_.has_weights),
                                 at(operands_[1], call_.has_relations),
                                 at(operands_[2]),
                                 call_.mul,
                                 call_.rotation_width,
                                 call_.conventions};
  const graph::Gradients gradients{
      at(gradients_[0], (call_.wanted & 1) != 0),
      at(gradients_[1], call_.has_relations && (call_.wanted & 2) != 0),
      at(gradients_[2], (call_.wanted & 4) != 0)};
  const graph::Options options{.stream = static_cast<CUstream_st*>(stream)};
  if (call_.aggregate != graph::Aggregate::pna) {
    const auto how = static_cast<graph::Sum>(call_.aggregate);
    graph::rspmm(plan, messages, how, at(out_[0]), options);
    graph::rspmm_backward(plan, messages, how, at(out_[0]), at(out_gradient_[0]), gradients,
                          options);
    return;
  }
  const auto read = [&](const auto& four) {
    return graph::Pna<graph::ConstMatrix>{at(four[0]), at(four[1]), at(four[2]), at(four[3])};
  };
  graph::pna(plan, messages, {at(out_[0]), at(out_[1]), at(out_[2]), at(out_[3])}, options);
  graph::pna_backward(plan, messages, read(out_), read(out_gradient_), gradients, options);
}

void GraphCase::start_on_device(const graph::Plan& plan, void* stream) {
  run(plan, device_->data(), stream);
}

const std::vector<std::byte>& GraphCase::device_bytes(void* stream) {
  memory::device()->synchronize({stream, 0});
  return device_->read();
}

::testing::AssertionResult GraphCase::device_agrees(void* stream) {
  run({edges_.on_host, edges_.shape}, host_.data(), nullptr);
  const std::vector<std::byte>& actual = device_bytes(stream);
  const bool rounds = call_.data == GraphCall::Data::reals ||
                      call_.aggregate == graph::Aggregate::mean || call_.conventions.shares_ties;
  const double of_sum = !rounds ? 0 : call_.type == Scalar::float64 ? 1e-12 : 2e-4;
  const double of_storage = !rounds                          ? 0
                            : call_.type == Scalar::float16  ? 0x1p-10
                            : call_.type == Scalar::bfloat16 ? 0x1p-7
                                                             : of_sum;
  for (std::size_t at = 0; at < start_.size(); ++at) {
    const double expected = stored_value(call_.type, host_, at);
    const double value = stored_value(call_.type, actual, at);
    if (value == expected || (std::isnan(value) && std::isnan(expected)) ||
        std::abs(value - expected) <= of_sum + of_storage * std::abs(expected))
      continue;
    return ::testing::AssertionFailure() << fmt::format(
               "element {} is {}, not {}: {}, aggregate {}, mul {}, width {}, lead {}; gradients "
               "start at {}, and outputs at {}",
               at, value, expected, name_of({call_.type}), static_cast<int>(call_.aggregate),
               static_cast<int>(call_.mul), call_.width, call_.lead, gradients_[0].first,
               out_[0].first);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace allfold::testing
