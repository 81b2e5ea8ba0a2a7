#include "graph/engine.hpp"
#include "graph/host/passes.hpp"
#include "kernels/target.hpp"

namespace allfold::graph {
namespace {

class HostEngine final : public Engine {
 public:
  HostEngine(const Edges& edges, const Shape& shape, int threads)
      : edges_{edges, shape, threads},
        target_{kernels::simd_target_named(kernels::active_target())} {}

  [[nodiscard]] int ordinal() const override { return -1; }
  [[nodiscard]] std::size_t memory() const override { return edges_.memory(); }

  [[nodiscard]] bool matches(const Edges& edges, const Options& options) const override {
    return edges_.matches(edges, options.threads);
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
