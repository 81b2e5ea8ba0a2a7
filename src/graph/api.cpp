#include "allfold/graph.hpp"
#include "core/element.hpp"
#include "core/sizes.hpp"
#include "core/threads.hpp"
#include "graph/checked_task.hpp"
#include "graph/engine.hpp"

namespace allfold::graph {
namespace {

std::shared_ptr<const Engine> make_engine(int ordinal, const Edges& edges, const Shape& shape,
                                          const Options& options) {
  return ordinal < 0 ? make_host_engine(edges, shape, options)
                     : make_device_engine(ordinal, edges, shape, options);
}

Aggregate aggregate_of(Sum sum) {
  if (sum > Sum::mean) {
    fail(ErrorCode::invalid_op, "sum is {}, which is no Sum", static_cast<int>(sum));
  }
  return static_cast<Aggregate>(sum);
}

void run_forward(const Engine& engine, const Plan& /*plan*/, const Task& task,
                 const Options& options) {
  engine.forward(task, options);
}

void run_backward(const Engine& engine, const Plan& plan, const Task& given,
                  const Options& options) {
  Task task = given;
  std::array<std::shared_ptr<std::byte>, slots> shares;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    if (!task.conventions.shares_ties || task.out[slot] == nullptr) continue;
    shares.at(slot) =
        engine.scratch(Count{plan.shape().rows}.times(task.width) * size_of({task.type}), options);
    Task sharing = given;
    sharing.aggregate = Aggregate::shares;
    sharing.out[max_slot] = given.out[slot];
    sharing.out_gradient[max_slot] = given.out_gradient[slot];
    task.out_gradient[slot] = sharing.out[sum_slot] = shares.at(slot).get();
    engine.forward(sharing, options);
  }
  engine.backward(task, options);
}

void run(decltype(run_forward)& pass, const Plan& plan, const CheckedTask& checked,
         const Options& options) {
  check_threads(options.threads);
  const std::optional<int> ordinal = checked.ordinal();
  if (!ordinal) return;
  const Engine& engine = Engine::of(plan);
  if (*ordinal == engine.ordinal()) return pass(engine, plan, checked.task(), options);
  // Empty arrays lie nowhere, so a plan without edges serves every device.
  pass(*make_engine(*ordinal, {}, plan.shape(), options), plan, checked.task(), options);
}

}  // namespace

void detail::require_area(std::size_t length, std::size_t rows, std::size_t width) {
  if (Count{rows}.times(width) == Count{length}) return;
  fail(ErrorCode::invalid_count, "matrix: the span has {} values, which is not {} by {}", length,
       rows, width);
}

Plan::Plan(const Edges& edges, const Shape& shape, const Options& options)
    : shape_{shape}, engine_{named("Plan", [&] {
        check_threads(options.threads);
        check_shape(shape);
        return make_engine(check_edges(edges, shape), edges, shape, options);
      })} {}

bool Plan::matches(const Edges& edges, const Options& options) const {
  return named("Plan", [&] {
    check_threads(options.threads);
    return check_edges(edges, shape_) == engine_->ordinal() && edges.row.size == engine_->edges() &&
           engine_->matches(edges, options);
  });
}

Plan Plan::subgraph(std::span<const bool> is_kept, const Options& options) const {
  return named("Plan", [&] {
    check_threads(options.threads);
    check_beside_edges(*this, "the mask", is_kept.data(), is_kept.size(), 1, Scalar::uint8);
    Plan part = *this;
    if (!is_kept.empty())
      part.engine_ =
          engine_->subgraph(reinterpret_cast<const std::uint8_t*>(is_kept.data()), options);
    return part;
  });
}

void Plan::copy_edges(std::span<std::int64_t> out, const Options& options) const {
  named("Plan", [&] {
    check_beside_edges(*this, "out", out.data(), out.size(), 3, Scalar::int64);
    if (!out.empty()) engine_->copy_edges(out.data(), options);
  });
}

std::size_t Plan::edges() const { return engine_->edges(); }

std::size_t Plan::memory() const { return engine_->memory(); }

void rspmm(const Plan& plan, const Messages& messages, Sum sum, const Matrix& out,
           const Options& options) {
  named("rspmm", [&] {
    CheckedTask task{plan, messages, aggregate_of(sum)};
    task.write_out(sum_slot, "out", out);
    run(run_forward, plan, task, options);
  });
}

void rspmm_backward(const Plan& plan, const Messages& messages, Sum sum, const ConstMatrix& out,
                    const ConstMatrix& out_gradient, const Gradients& gradients,
                    const Options& options) {
  named("rspmm_backward", [&] {
    CheckedTask task{plan, messages, aggregate_of(sum)};
    if (sum == Sum::min || sum == Sum::max) task.read_out(sum_slot, "out", out);
    task.read_out_gradient(sum_slot, "out_gradient", out_gradient);
    task.write_gradients(gradients);
    run(run_backward, plan, task, options);
  });
}

void pna(const Plan& plan, const Messages& messages, const Pna<Matrix>& out,
         const Options& options) {
  named("pna", [&] {
    CheckedTask task{plan, messages, Aggregate::pna};
    task.write_out(sum_slot, "out.sum", out.sum);
    task.write_out(squares_slot, "out.squares", out.squares);
    task.write_out(max_slot, "out.max", out.max);
    task.write_out(min_slot, "out.min", out.min);
    run(run_forward, plan, task, options);
  });
}

void pna_backward(const Plan& plan, const Messages& messages, const Pna<ConstMatrix>& out,
                  const Pna<ConstMatrix>& out_gradient, const Gradients& gradients,
                  const Options& options) {
  named("pna_backward", [&] {
    CheckedTask task{plan, messages, Aggregate::pna};
    task.read_out(max_slot, "out.max", out.max);
    task.read_out(min_slot, "out.min", out.min);
    task.read_out_gradient(sum_slot, "out_gradient.sum", out_gradient.sum);
    task.read_out_gradient(squares_slot, "out_gradient.squares", out_gradient.squares);
    task.read_out_gradient(max_slot, "out_gradient.max", out_gradient.max);
    task.read_out_gradient(min_slot, "out_gradient.min", out_gradient.min);
    task.write_gradients(gradients);
    run(run_backward, plan, task, options);
  });
}

}  // namespace allfold::graph
