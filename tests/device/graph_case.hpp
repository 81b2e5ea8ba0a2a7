#pragma once

#include <optional>
#include <random>

#include "device_twin.hpp"
#include "graph/task.hpp"

namespace allfold::testing {

/// The same edges on the host and on the device.
class TwinEdges {
 public:
  using Ids = std::vector<std::int64_t>;

  /// Bit 0, 1 or 2 of `narrow` makes the rows, columns or types int32.
  TwinEdges(const graph::Shape& limits, const std::array<Ids, 3>& ids, unsigned narrow = 0);

  /// Low ids are far more common, and the highest have no edge unless they are the only ones.
  static std::array<Ids, 3> skewed(const graph::Shape& shape, std::size_t size, unsigned seed);

  graph::Shape shape;
  graph::Edges on_host;
  graph::Edges on_device;

 private:
  std::vector<std::unique_ptr<DeviceVector<std::int64_t>>> arrays_;
  std::array<Ids, 3> host_arrays_;
};

struct GraphCall {
  Scalar type = Scalar::float32;
  graph::Aggregate aggregate = graph::Aggregate::add;
  graph::Mul mul = graph::Mul::mul;
  std::size_t width = 8;
  std::size_t rotation_width = 0;
  std::size_t lead = 0;  ///< Elements by which every matrix misses the widest alignment.
  /// With `infinite`, the input is infinite with either sign, and PNA's squares are unused.
  enum class Data { whole_numbers, reals, with_nan, infinite } data = Data::whole_numbers;
  bool has_weights = true;
  unsigned wanted = 7;  ///< A bit each for the gradients of weight, relation and input.
  std::size_t heads = 1;
  bool has_relations = true;
  graph::Conventions conventions;
};

/// Every matrix of a forward and a backward call in one array, with guards between them.
class GraphCase {
 public:
  GraphCase(const TwinEdges& edges, const GraphCall& call);

  /// Enqueues both passes.
  void start_on_device(const graph::Plan& plan, void* stream = nullptr);
  /// The whole array, once the stream has finished.
  const std::vector<std::byte>& device_bytes(void* stream = nullptr);
  /// With the host engine; exactly, if no sum can round.
  ::testing::AssertionResult device_agrees(void* stream = nullptr);

 private:
  struct Place {
    std::size_t first;
    std::size_t rows;
    std::size_t width;
  };

  Place add(std::size_t rows, std::size_t width, bool is_input);
  void run(const graph::Plan& plan, std::byte* array, void* stream) const;

  const TwinEdges& edges_;
  GraphCall call_;
  std::minstd_rand random_{5};
  std::vector<double> start_;
  std::array<Place, 3> operands_{};
  std::array<Place, 3> gradients_{};
  std::array<Place, graph::slots> out_{};
  std::array<Place, graph::slots> out_gradient_{};
  std::vector<std::byte> host_;
  std::optional<DeviceVector<std::byte>> device_;
};

}  // namespace allfold::testing
