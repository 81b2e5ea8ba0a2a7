#pragma once

#include <memory>
#include <optional>

#include "core/sizes.hpp"
#include "graph/task.hpp"

namespace allfold::graph {

/// A plan's edges in one kind of memory, and the kernels for it. The public functions have checked
/// every argument but the values of the indices. Each function is thread-safe.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  static const Engine& of(const Plan& plan) { return *plan.engine_; }

  /// The GPU's ordinal, or -1 for host memory.
  [[nodiscard]] virtual int ordinal() const = 0;
  [[nodiscard]] virtual std::size_t edges() const = 0;
  [[nodiscard]] virtual std::size_t memory() const = 0;
  /// For as many edges as the plan has, in its kind of memory.
  [[nodiscard]] virtual bool matches(const Edges& edges, const Options& options) const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Engine> subgraph(const std::uint8_t* is_kept,
                                                               const Options& options) const = 0;
  virtual void copy_edges(std::int64_t* out, const Options& options) const = 0;
  /// In its kind of memory, for the calls with these options.
  [[nodiscard]] virtual std::shared_ptr<std::byte> scratch(Bytes size,
                                                           const Options& options) const = 0;
  virtual void forward(const Task& task, const Options& options) const = 0;
  virtual void backward(const Task& task, const Options& options) const = 0;
};

/// Throws for the first of the edge's indices that lies outside `shape`, if one does.
void check_edge(std::uint64_t position, std::int64_t row, std::int64_t column,
                std::optional<std::int64_t> type, const Shape& shape);

/// Both report the first bad edge through `check_edge`.
std::shared_ptr<const Engine> make_host_engine(const Edges& edges, const Shape& shape,
                                               const Options& options);
std::shared_ptr<const Engine> make_device_engine(int ordinal, const Edges& edges,
                                                 const Shape& shape, const Options& options);

}  // namespace allfold::graph
