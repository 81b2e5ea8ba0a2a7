#include "cli/reduce.hpp"

#include <array>
#include <functional>

#include "cli/agreement.hpp"
#include "cli/fold.hpp"
#include "cli/input_files.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "io/fill_value.hpp"
#include "io/pending_file.hpp"
#include "io/writer.hpp"

namespace allfold::cli {
namespace {

/// Large enough to repay opening each file again, small enough to stay in the last-level cache.
constexpr Count tile_cells{std::size_t{1} << 18};

void check_index_output(const ReduceOptions& options, FoldOp op) {
  if (!options.index_output) return;
  if (!op.locates()) {
    fail(ErrorCode::invalid_argument, "--index-out needs --op minloc or maxloc, not {}",
         options.op);
  }
  if (io::is_same_file(options.output, *options.index_output)) {
    fail(ErrorCode::invalid_argument, "--output and --index-out are the same file, {}",
         options.output);
  }
}

std::optional<io::Description> describe_result(const ReduceOptions& options, const FoldPlan& plan) {
  if (!options.reading.variable) return std::nullopt;
  const std::string& first = options.inputs.front();
  const BuiltinOp op = plan.op.builtin;
  return io::Description{
      .model = first,
      .variable = *options.reading.variable,
      .history =
          fmt::format("allfold reduce: {} of {} over {} files, from {} to {}", options.op,
                      *options.reading.variable, options.inputs.size(), first,
                      options.inputs.back()) +
          (options.bound.absolute ? fmt::format(", within {}", *options.bound.absolute) : ""),
      .fill = plan.fill,
      .keeps_units = op == sum || op == min || op == max || plan.op.locates()};
}

/// The files that rank 0 writes.
class Outputs {
 public:
  Outputs(const ReduceOptions& options, io::ArrayInfo array, const FoldPlan& plan) {
    std::optional<io::Description> description = describe_result(options, plan);
    array.type = plan.result;
    values_ = create(options, options.output, array, description);
    if (!options.index_output) return;
    array.type = Scalar::int64;
    if (description) {
      description->fill = io::cell_holding(-1, array.type);
      description->keeps_units = false;
      description->is_index = true;
    }
    indices_ = create(options, *options.index_output, array, description);
  }

  void write(const io::Box& box, const FoldResult& result) {
    values_->write(box, result.values.bytes());
    if (indices_) indices_->write(box, result.indices.bytes());
  }

  void publish() {
    values_->finish();
    if (indices_) indices_->finish();
    values_->publish();
    if (indices_) indices_->publish();
  }

 private:
  static std::unique_ptr<io::ArrayWriter> create(
      const ReduceOptions& options, const std::string& path, const io::ArrayInfo& array,
      const std::optional<io::Description>& description) {
    for (const std::string& input : options.inputs) io::refuse_to_replace(input, path);
    return io::create_array(path, array, description);
  }

  std::unique_ptr<io::ArrayWriter> values_;
  std::unique_ptr<io::ArrayWriter> indices_;
};

/// One run of the command, from one rank's side. Its constructor does not communicate.
class Reduction {
 public:
  Reduction(const ReduceOptions& options, FoldOp op, Communicator& world)
      : world_{world},
        file_count_{options.inputs.size()},
        inputs_{options, world.rank(), world.size()},
        fold_{plan_fold(op, inputs_.first().type, inputs_.given_fill(), inputs_.first_fill()),
              options.bound} {}

  void run(const ReduceOptions& options) {
    const io::Tiling tiles = agree_on_tiling(options.inputs.front());
    agree_on_bound(options.bound);
    all_or_none([&] {
      if (world_.rank() == 0) outputs_.emplace(options, inputs_.first(), fold_.plan());
    });
    ProgressBar progress{world_.rank() == 0 ? open_terminal() : io::File{},
                         tiles.size() * (inputs_.end() - inputs_.begin())};
    // Rank 0 writes each tile while the others already read the next.
    for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
      all_or_none([&] {
        if (tile > 0) write(tiles[tile - 1]);
        fold_share(tiles[tile], progress);
      });
      fold_.merge(world_, file_count_);
    }
    all_or_none([&] {
      if (tiles.size() > 0) write(tiles[tiles.size() - 1]);
      if (outputs_) outputs_->publish();
    });
  }

 private:
  io::Tiling agree_on_tiling(const std::string& first_path) {
    const io::ArrayInfo& array = inputs_.first();
    const std::size_t mark = std::hash<std::string>{}(
        fmt::format("{} {} {}", traits_of(array.type).name, io::to_string(array.shape),
                    array.order == io::Order::c));
    const io::Orders orders = inputs_.orders();
    std::array<std::size_t, 3> anywhere{orders.c, orders.fortran, mark};
    world_.allreduce(std::span<std::size_t>{anywhere}, max);
    all_or_none([&] {
      if (anywhere[2] != mark)
        fail(ErrorCode::io, "{} is not the same array on every rank", first_path);
    });
    return {array.shape, {.c = anywhere[0] != 0, .fortran = anywhere[1] != 0}, tile_cells};
  }

  void agree_on_bound(const BoundOptions& bound) {
    const double own = bound.absolute.value_or(-1);
    double largest = own;
    world_.allreduce(std::span{&largest, 1}, max);
    all_or_none([&] {
      if (own != largest)
        fail(ErrorCode::mismatch, "--abs is {} on some ranks, but not on rank {}", largest,
             world_.rank());
    });
  }

  void fold_share(const io::Box& box, ProgressBar& progress) {
    fold_.start(io::cell_count(box.shape));
    for (std::size_t position = inputs_.begin(); position < inputs_.end(); ++position) {
      fold_.add(inputs_.read(position, box), inputs_.missing(), position);
      progress.step();
    }
  }

  void write(const io::Box& box) {
    if (outputs_) outputs_->write(box, fold_.finish(file_count_));
  }

  Communicator& world_;
  std::size_t file_count_;
  InputFiles inputs_;
  Fold fold_;
  std::optional<Outputs> outputs_;
};

}  // namespace

int execute(const ReduceOptions& options) {
  return run_on_all_ranks([&] {
    Communicator world{MPI_COMM_WORLD};
    std::optional<Reduction> reduction;
    all_or_none([&] {
      const FoldOp op = parse_fold_op(options.op);
      check_index_output(options, op);
      reduction.emplace(options, op, world);
    });
    reduction->run(options);
  });
}

}  // namespace allfold::cli
