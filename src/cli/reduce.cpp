#include "cli/reduce.hpp"

#include <array>
#include <functional>

#include "cli/agreement.hpp"
#include "cli/fold.hpp"
#include "cli/fold_outputs.hpp"
#include "cli/input_files.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "io/pending_file.hpp"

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

/// One run of the command, from one rank's side. Its constructor does not communicate.
class Reduction {
 public:
  Reduction(const ReduceOptions& options, FoldOp op, Communicator& world)
      : world_{world},
        file_count_{options.inputs.size()},
        inputs_{options, world.rank(), world.size()},
        plan_{plan_fold(op, inputs_.first().type, inputs_.given_fill(), inputs_.first_fill())} {}

  void run(const ReduceOptions& options) {
    const io::Tiling tiles = agree_on_tiling(options.inputs.front());
    agree_on_bound(options.bound);
    const bool has_gaps = is_so_on_any_rank(inputs_.has_gaps());
    all_or_none([&] {
      fold_.emplace(plan_, options.bound, has_gaps);
      if (world_.rank() == 0) outputs_.emplace(options, inputs_.first(), plan_);
    });
    while (!fold_all(tiles)) {
      all_or_none([&] {
        if (outputs_) outputs_->start_again();
      });
    }
    all_or_none([&] {
      if (outputs_) outputs_->publish();
    });
  }

 private:
  /// Gives false as soon as the result turns out to need another fill value.
  bool fold_all(const io::Tiling& tiles) {
    ProgressBar progress{world_.rank() == 0 ? open_terminal() : io::File{},
                         tiles.size() * (inputs_.end() - inputs_.begin())};
    // Rank 0 writes each tile while the others already read the next.
    for (std::size_t tile = 0; tile <= tiles.size(); ++tile) {
      all_or_none([&] {
        if (tile > 0 && outputs_) outputs_->write(tiles[tile - 1], fold_->finish(file_count_));
        if (tile < tiles.size()) fold_share(tiles[tile], progress);
      });
      if (is_so_on_any_rank(outputs_ && outputs_->needs_another_fill())) return false;
      if (tile < tiles.size()) fold_->merge(world_, file_count_);
    }
    return true;
  }

  bool is_so_on_any_rank(bool is_so_here) {
    int anywhere = is_so_here ? 1 : 0;
    world_.allreduce(std::span{&anywhere, 1}, max);
    return anywhere != 0;
  }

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
    fold_->start(io::cell_count(box.shape));
    for (std::size_t position = inputs_.begin(); position < inputs_.end(); ++position) {
      fold_->add(inputs_.read(position, box), inputs_.missing(), position);
      progress.step();
    }
  }

  Communicator& world_;
  std::size_t file_count_;
  InputFiles inputs_;
  FoldPlan plan_;
  std::optional<Fold> fold_;
  std::optional<FoldOutputs> outputs_;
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
