#include "graph/engine.hpp"
#include "graph/host/passes.hpp"
#include "kernels/target.hpp"

namespace allfold::graph {
namespace {

class HostEngine final : public Engine {
 public:
  template <class... Arguments>
  explicit HostEngine(const Arguments&... arguments)
      : edges_{arguments...}, target_{kernels::simd_target_named(kernels::active_target())} {}

  [[nodiscard]] int ordinal() const override { return -1; }
  [[nodiscard]] std::size_t edges() const override { return edges_.size(); }
  [[nodiscard]] std::size_t memory() const override { return edges_.memory(); }

  [[nodiscard]] bool matches(const Edges& edges, const Options& options) const override {
    return edges_.matches(edges, options.threads);
  }

  [[nodiscard]] std::shared_ptr<const Engine> subgraph(const std::uint8_t* is_kept,
                                                       const Options& options) const override {
    return std::make_shared<HostEngine>(edges_, is_kept, options.threads);
  }

  void copy_edges(std::int64_t* out, const Options& /*options*/) const override {
    for (std::size_t edge = 0, size = edges_.size(); edge < size; ++edge) {
      out[edge] = static_cast<std::int64_t>(edges_.row(edge));
      out[size + edge] = static_cast<std::int64_t>(edges_.column(edge));
      out[2 * size + edge] = static_cast<std::int64_t>(edges_.relation(edge));
    }
  }

  [[nodiscard]] std::shared_ptr<std::byte> scratch(Bytes size,
                                                   const Options& /*options*/) const override {
    const auto array = std::make_shared<Array<std::byte>>(Count{size.value()});
    return {array, array->data()};
  }

  void forward(const Task& task, const Options& options) const override {
    if (!target_) return reference_forward(edges_, task);
    tiled_forward(edges_, task, *target_, options.threads);
  }

  void backward(const Task& task, const Options& options) const override {
    if (!target_) return reference_backward(edges_, task);
    tiled_backward(edges_, task, *target_, options.threads);
  }

 private:
  EdgeList edges_;
  std::optional<kernels::SimdTarget> target_;
};

}  // namespace

std::shared_ptr<const Engine> make_host_engine(const Edges& edges, const Shape& shape,
                                               const Options& options) {
  return std::make_shared<HostEngine>(edges, shape, options.threads);
}

}  // namespace allfold::graph
