#include "allfold/graph.hpp"

#include <cmath>
#include <random>

#include "atomic_peer.hpp"
#include "checked_array.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {
namespace {

/// Values on the host, and a copy of them on the device.
template <class T>
class Mirrored {
 public:
  template <class Draw>
  Mirrored(std::size_t size, Draw draw)
      : host_{[&] {
          std::vector<T> values(size);
          std::ranges::generate(values, draw);
          return values;
        }()} {}

  std::span<T> on(bool is_device) {
    if (!is_device) return host_;
    return {reinterpret_cast<T*>(device_.bytes().data()), host_.size()};
  }

  void check(std::string_view label) const {
    device_.check(label, std::as_bytes(std::span{host_}));
  }

 private:
  std::vector<T> host_;
  DeviceCopy device_{std::as_bytes(std::span{host_})};
};

/// The sum of DistMult messages. Values are -1, 0 or 1, so every order of adding gives one result.
class GraphTable {
 public:
  GraphTable(const Scale& scale, std::size_t width) : scale_{scale}, width_{width} {}

  void print_plan() {
    const graph::Plan plan = plan_on(true);
    row("plan", 0, 0, time([&] { plan_on(true); }));
    row("compare with a plan", 0, 0, time([&] {
          if (!plan.matches(edges_on(true))) fail(ErrorCode::device, "a plan lost its edges");
        }));
  }

  void print_passes() {
    const graph::Plan on_host = plan_on(false);
    const graph::Plan plan = plan_on(true);
    const std::size_t index_bytes = edges_ * (3 * sizeof(std::int32_t) + sizeof(float));
    const std::size_t node_bytes = shape_.rows * width_ * sizeof(float);
    const std::size_t relation_bytes = shape_.relations * width_ * sizeof(float);

    forward(on_host, false);
    double seconds = time([&] { forward(plan, true); });
    out_.check("the output");
    double peer = time_peer({pass(rows_, out_, columns_, input_, types_, relation_)});
    out_.check("the peer's output");
    row(fmt::format("forward, width {}", width_), index_bytes + 2 * node_bytes + relation_bytes,
        peer, seconds, 2);

    backward(on_host, false);
    seconds = time([&] { backward(plan, true); });
    of_input_.check("the input's gradient");
    of_relation_.check("the relations' gradient");
    peer = time_peer({pass(columns_, of_input_, rows_, of_out_, types_, relation_),
                      pass(types_, of_relation_, rows_, of_out_, columns_, input_)});
    of_input_.check("the peer's gradient of the input");
    of_relation_.check("the peer's gradient of the relations");
    row(fmt::format("backward, width {}", width_),
        index_bytes + 3 * node_bytes + 2 * relation_bytes, peer, seconds, 3);

    row(fmt::format("plan and 6 layers, width {}", width_), 0, 0, time([&] {
          const graph::Plan fresh = plan_on(true);
          for (int layer = 0; layer < 6; ++layer) forward(fresh, true);
          for (int layer = 0; layer < 6; ++layer) backward(fresh, true);
        }));
  }

 private:
  using Ids = Mirrored<std::int64_t>;
  using Floats = Mirrored<float>;

  Ids skewed(std::size_t limit) {
    return {edges_, [&] {
              const double share = std::pow(std::uniform_real_distribution{}(random_), 3);
              // A multiplier prime to the limit spreads the hubs over the ids.
              const auto rank = static_cast<std::size_t>(share * static_cast<double>(limit));
              return static_cast<std::int64_t>(rank * 7919 % limit);
            }};
  }

  Floats floats(std::size_t size) {
    return {size, [&] { return static_cast<float>(random_() % 3) - 1; }};
  }

  graph::Edges edges_on(bool is_device) {
    return {graph::indices(rows_.on(is_device)), graph::indices(columns_.on(is_device)),
            graph::indices(types_.on(is_device))};
  }

  graph::Plan plan_on(bool is_device) { return {edges_on(is_device), shape_}; }

  graph::Matrix matrix(Floats& values, bool is_device) const {
    return graph::matrix(values.on(is_device), values.on(false).size() / width_, width_);
  }

  graph::Messages messages(bool is_device) {
    return {graph::matrix(weight_.on(is_device), edges_, 1), matrix(relation_, is_device),
            matrix(input_, is_device)};
  }

  void forward(const graph::Plan& plan, bool is_device) {
    graph::rspmm(plan, messages(is_device), graph::Sum::add, matrix(out_, is_device));
  }

  void backward(const graph::Plan& plan, bool is_device) {
    graph::rspmm_backward(
        plan, messages(is_device), graph::Sum::add, {}, matrix(of_out_, is_device),
        {.relation = matrix(of_relation_, is_device), .input = matrix(of_input_, is_device)});
  }

  AtomicPass pass(Ids& to, Floats& out, Ids& a_row, Floats& a, Ids& b_row, Floats& b) {
    return {to.on(true).data(),
            a_row.on(true).data(),
            b_row.on(true).data(),
            weight_.on(true).data(),
            a.on(true).data(),
            b.on(true).data(),
            out.on(true).data(),
            matrix(out, true).rows,
            edges_,
            width_};
  }

  /// Of one call in a burst, with the wait for the last.
  [[nodiscard]] double time(FunctionRef<void()> work) const {
    return median_of(scale_, [&] {
      return seconds_of([&] {
               for (int call = 0; call < scale_.samples; ++call) work();
               memory::device()->synchronize({nullptr, 0});
             }) /
             scale_.samples;
    });
  }

  /// 0 without a real GPU.
  [[nodiscard]] double time_peer(std::initializer_list<AtomicPass> passes) const {
    if (!scale_.is_smoke) {
      return time([&] {
        if (!std::ranges::all_of(passes, enqueue)) fail(ErrorCode::device, "the peer failed");
      });
    }
    return 0;
  }

  void row(std::string_view name, std::size_t bytes, double peer, double seconds,
           int target = 0) const {
    const auto ratio = [&](double other, double factor, const char* unit) {
      return other == 0 ? "-" : fmt::format("{:.1f}{}", factor * other / seconds, unit);
    };
    fmt::print("{:<40}{:>10.1f}{:>10}{:>10}{}\n", name, seconds * 1e6, ratio(peer, 1, "x"),
               ratio(static_cast<double>(bytes) / copy_rate_, 100, "%"),
               target == 0 ? "" : fmt::format("{:>9}x{}", target, verdict(peer / seconds, target)));
  }

  [[nodiscard]] double measure_copy_rate() const {
    const std::size_t size = scale_.kernel_size.value();
    const auto both = memory::allocate_with_device({memory::MemoryKind::device}, Bytes{2 * size});
    return 2 * static_cast<double>(size) /
           time([&] { memory::device()->copy({nullptr, 0}, both.get(), both.get() + size, size); });
  }

  const Scale& scale_;
  std::size_t width_;
  double copy_rate_ = measure_copy_rate();
  // About those of FB15k-237 with its inverse edges.
  graph::Shape shape_ = scale_.is_smoke ? graph::Shape{20, 20, 4} : graph::Shape{14541, 14541, 474};
  std::size_t edges_ = scale_.is_smoke ? 150 : 544230;
  std::mt19937_64 random_{1};
  Ids rows_ = skewed(shape_.rows);
  Ids columns_ = skewed(shape_.columns);
  Ids types_ = skewed(shape_.relations);
  Floats weight_ = floats(edges_);
  Floats relation_ = floats(shape_.relations * width_);
  Floats input_ = floats(shape_.columns * width_);
  Floats out_ = floats(shape_.rows * width_);
  Floats of_out_ = floats(shape_.rows * width_);
  Floats of_relation_ = floats(shape_.relations * width_);
  Floats of_input_ = floats(shape_.columns * width_);
};

}  // namespace

void time_graph(const Scale& scale) {
  fmt::print("\n{:<40}{:>10}{:>10}{:>10}{:>10}\n", "Graph, sums of products", "us", "vs atomic",
             "of limit", "target");
  GraphTable narrow{scale, 64};
  narrow.print_plan();
  narrow.print_passes();
  if (scale.is_smoke) return;
  for (const std::size_t width : {512, 4096}) GraphTable{scale, width}.print_passes();
}

}  // namespace allfold::gpu_bench
