#include <cstring>
#include <mutex>

#include "core/element.hpp"
#include "graph/device/device_order.hpp"
#include "graph/device/launch_shape.hpp"
#include "graph/engine.hpp"
#include "memory/device/lane.hpp"

namespace allfold::graph {
namespace {

/// Waits for the stream.
template <class T>
T read_from_device(const void* address, memory::Stream stream, std::byte* pinned) {
  memory::device()->copy(stream, static_cast<const std::byte*>(address), pinned, sizeof(T));
  memory::device()->synchronize(stream);
  T value;
  std::memcpy(&value, pinned, sizeof value);
  return value;
}

std::int64_t index_from_device(const Indices& array, std::uint64_t position,
                               memory::Stream stream) {
  const auto lane = memory::Lane::lease(stream.ordinal);
  const std::byte* address =
      static_cast<const std::byte*>(array.data) + size_of({array.type}).times(position).value();
  return array.type == Scalar::int32
             ? read_from_device<std::int32_t>(address, stream, lane->pinned())
             : read_from_device<std::int64_t>(address, stream, lane->pinned());
}

/// Runs a job over the caller's edges and waits for it, so that they are free to change afterwards.
std::optional<std::uint64_t> find_fault(IndexJob job, memory::Stream stream) {
  constexpr std::uint64_t none = ~std::uint64_t{0};
  // Each thread stops at its first fault, so few threads mean few atomics on the one word.
  constexpr std::uint64_t most_threads = 1 << 17;
  if (job.by_row.size == 0) return {};
  const auto lane = memory::Lane::lease(stream.ordinal);
  const auto fault = memory::allocate_scratch(stream, Bytes{sizeof none});
  // On failure too, the copy must be over before another call gets the pinned memory.
  try {
    memory::device()->fill(stream, {fault.get(), sizeof none}, std::byte{0xff});
    job.fault = reinterpret_cast<std::uint64_t*>(fault.get());
    job.grid = grid_for(std::min(job.by_row.size, most_threads));
    memory::device()->launch(stream, DeviceJob{job});
    const auto position = read_from_device<std::uint64_t>(fault.get(), stream, lane->pinned());
    return position == none ? std::nullopt : std::optional{position};
  } catch (const Error&) {
    memory::device()->synchronize(stream);
    throw;
  }
}

class DeviceEngine final : public Engine, public std::enable_shared_from_this<DeviceEngine> {
 public:
  /// With `places`, it takes only those edges, and the arrays' sizes count them.
  DeviceEngine(int ordinal, const Edges& edges, const Shape& shape, const Options& options,
               std::uint64_t* places = nullptr)
      : ordinal_{ordinal},
        shape_{shape},
        form_{nullptr, edges.row.size,
              std::max({edges.row.size, shape.rows, shape.columns, shape.relations}) >
                  device_limits().narrow_index} {
    const memory::ProfiledRange range{"allfold graph plan"};
    const memory::Stream stream = uncaptured_stream_of(options);
    const auto unsorted = memory::allocate_scratch(stream, edge_array_size(form_));
    const EdgeArray copy{unsorted.get(), form_.size, form_.is_wide};
    if (const auto bad = find_fault({.work = IndexJob::Work::take_in,
                                     .by_row = copy,
                                     .given = edges,
                                     .shape = shape,
                                     .places = places},
                                    stream)) {
      check_edge(*bad, index_from_device(edges.row, *bad, stream),
                 index_from_device(edges.column, *bad, stream),
                 edges.type.size != 0 ? std::optional{index_from_device(edges.type, *bad, stream)}
                                      : std::nullopt,
                 shape);
      fail(ErrorCode::invalid_argument, "edge {} changed while the plan was being made", *bad);
    }
    by_row_.emplace(copy, SortKey::row, shape.rows, stream);
  }

  [[nodiscard]] int ordinal() const override { return ordinal_; }

  [[nodiscard]] std::size_t edges() const override { return form_.size; }

  [[nodiscard]] std::size_t memory() const override {
    const Count starts =
        Count{shape_.rows} + Count{shape_.columns} + Count{shape_.relations} + Count{3};
    return (edge_array_size(form_).times(3) + starts * Bytes{sizeof(std::uint64_t)}).value();
  }

  [[nodiscard]] bool matches(const Edges& edges, const Options& options) const override {
    const memory::Stream stream = uncaptured_stream_of(options);
    return !find_fault({.work = IndexJob::Work::compare,
                        .by_row = by_row_->view_for(stream).edges,
                        .given = edges},
                       stream);
  }

  [[nodiscard]] std::shared_ptr<const Engine> subgraph(const std::uint8_t* is_kept,
                                                       const Options& options) const override {
    const memory::Stream stream = uncaptured_stream_of(options);
    IndexJob job{.work = IndexJob::Work::extract_mask, .by_row = form_, .is_kept = is_kept};
    const auto kept_first = extract_and_sort(job, 2, stream);
    job.work = IndexJob::Work::count_kept;
    const std::uint64_t kept = find_fault(job, stream).value_or(form_.size);
    const auto copy =
        memory::allocate_scratch(stream, Bytes{3 * sizeof(std::int64_t)}.times(form_.size));
    auto* arrays = reinterpret_cast<std::int64_t*>(copy.get());
    copy_edges(arrays, options);
    const Edges edges{{arrays, kept},
                      {arrays + form_.size, kept},
                      {arrays + 2 * form_.size, shape_.relations != 0 ? kept : 0}};
    return std::make_shared<DeviceEngine>(ordinal_, edges, shape_, options, job.places);
  }

  void copy_edges(std::int64_t* out, const Options& options) const override {
    const memory::Stream stream = stream_of(options);
    const EdgeArray& edges = by_row_->view_for(stream).edges;
    const memory::KeptMemoryUse use{stream, shared_from_this()};
    memory::device()->launch(stream,
                             DeviceJob{IndexJob{.work = IndexJob::Work::give_back,
                                                .grid = grid_for(form_.size),
                                                .by_row = edges,
                                                .keys = reinterpret_cast<std::uint64_t*>(out)}});
  }

  [[nodiscard]] std::shared_ptr<std::byte> scratch(Bytes size,
                                                   const Options& options) const override {
    return memory::allocate_scratch(stream_of(options), size);
  }

  void forward(const Task& task, const Options& options) const override {
    if (task.width == 0) return;
    const memory::ProfiledRange range{"allfold graph forward"};
    const memory::Stream stream = stream_of(options);
    const OrderView& by_row = by_row_->view_for(stream);
    const memory::KeptMemoryUse use{stream, shared_from_this()};
    gather({task, by_row, by_row.starts}, stream);
  }

  void backward(const Task& task, const Options& options) const override {
    const memory::ProfiledRange range{"allfold graph backward"};
    const memory::Stream stream = stream_of(options);
    const OrderView& by_row = by_row_->view_for(stream);
    const memory::KeptMemoryUse use{stream, shared_from_this()};
    // Both orders come first, so that nothing is written if there is no memory for one.
    std::array<const OrderView*, 2> orders{};
    if (task.input_gradient != nullptr && task.width != 0)
      orders[0] = &order_for(by_column_, SortKey::column, stream);
    if (task.relation_gradient != nullptr && task.width != 0)
      orders[1] = &order_for(by_type_, SortKey::type, stream);
    for (const OrderView* order : orders) {
      if (order != nullptr) gather({task, *order, by_row.starts}, stream);
    }
    if (task.weight_gradient != nullptr && form_.size != 0)
      memory::device()->launch(stream, DeviceJob{weight_launch(task, by_row)});
  }

 private:
  [[nodiscard]] memory::Stream stream_of(const Options& options) const {
    return {options.stream, ordinal_};
  }

  [[nodiscard]] memory::Stream uncaptured_stream_of(const Options& options) const {
    if (!memory::device()->is_captured(stream_of(options))) return stream_of(options);
    fail(ErrorCode::invalid_argument,
         "edges cannot be checked while their stream is captured into a CUDA graph. Make the plan "
         "beforehand, and pass it without edges");
  }

  const OrderView& order_for(std::optional<DeviceOrder>& order, SortKey by,
                             memory::Stream stream) const {
    const std::scoped_lock lock{mutex_};
    if (!order) {
      // The order must exist whether or not a captured graph ever runs.
      const memory::Stream builder =
          memory::device()->is_captured(stream) ? memory::release_stream(ordinal_) : stream;
      order.emplace(by_row_->view_for(builder).edges, by,
                    by == SortKey::column ? shape_.columns : shape_.relations, builder);
    }
    return order->view_for(stream);
  }

  static void gather(const GatherLaunches& launches, memory::Stream stream) {
    const auto partials = memory::allocate_scratch(stream, launches.partials_size());
    launches.for_each(partials.get(), [&](const GatherJob& job) {
      memory::device()->launch(stream, DeviceJob{job});
    });
  }

  int ordinal_;
  Shape shape_;
  EdgeArray form_;  // Without data.
  std::optional<DeviceOrder> by_row_;
  mutable std::mutex mutex_;
  mutable std::optional<DeviceOrder> by_column_;
  mutable std::optional<DeviceOrder> by_type_;
};

}  // namespace

std::shared_ptr<const Engine> make_device_engine(int ordinal, const Edges& edges,
                                                 const Shape& shape, const Options& options) {
  return std::make_shared<DeviceEngine>(ordinal, edges, shape, options);
}

}  // namespace allfold::graph
