#include "cli/reduce.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "cli/fold.hpp"
#include "cli/fold_outputs.hpp"
#include "cli/input_files.hpp"
#include "cli/mpi_choice.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "core/launcher.hpp"
#include "io/fill_value.hpp"
#include "io/format.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/pending_file.hpp"
#include "kernels/target.hpp"

namespace allfold::cli {
namespace {

/// Large enough to repay opening each file again, small enough to stay in the last-level cache.
constexpr Count tile_cells{std::size_t{1} << 18};
/// For tiles that would otherwise be read or written in short runs.
constexpr Count wide_tile_cells{std::size_t{1} << 21};
/// How much is folded from one opening of each file, where the files do not stay open.
constexpr Count batch_cells{std::size_t{1} << 21};
/// Files with larger chunks are read from a temporary copy.
constexpr Count most_chunk_cells{std::size_t{1} << 23};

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

/// The named variables, or all. Files that are not netCDF have none.
io::DataVariables choose_variables(const ReduceOptions& options) {
  io::DataVariables chosen;
  for (const std::string& name : options.variables) {
    if (std::ranges::count(chosen.foldable, name) == 0) chosen.foldable.push_back(name);
  }
  const std::string& path = options.inputs.front();
  const auto is_netcdf = [&] {
    return io::format_held_by(io::File::open_to_read(path)) == io::Format::netcdf;
  };
  if (!chosen.foldable.empty() || !io::about_file(path, is_netcdf)) return chosen;
  if (options.reading.dtype) {
    fail(ErrorCode::invalid_argument, "{} is netCDF, not raw binary: leave out --dtype", path);
  }
  return io::data_variables_of(path, options.over);
}

/// The shape of the boxes that are read, and of the chunks that they are made of, if any.
std::pair<io::Shape, io::Shape> choose_boxes(const InputFiles& inputs, const InputSurvey& survey) {
  io::Shape shape = inputs.first().shape;
  if (inputs.folded_axis()) shape[*inputs.folded_axis()] = survey.most_layers;
  io::Shape chunk;
  for (io::Shape candidate : {survey.chunk, inputs.first_chunk()}) {
    std::ranges::transform(candidate, shape, candidate.begin(), std::ranges::min);
    const Count cells = io::cell_count(candidate);
    if (chunk.empty() && !cells.is_zero() && cells <= most_chunk_cells) chunk = candidate;
  }
  const io::Orders orders{.c = survey.has_c_order != 0, .fortran = survey.has_fortran_order != 0};
  const bool has_short_runs =
      (orders.c && orders.fortran) ||
      (!inputs.folded_axis() && !chunk.empty() && chunk.back() < shape.back());
  return {io::Tiling{shape, orders, has_short_runs ? wide_tile_cells : tile_cells, chunk}.tile(),
          chunk};
}

/// The fold of one variable.
struct Task {
  std::optional<std::string> variable;
  InputFiles inputs;
  FoldPlan plan = {};
  bool has_gaps = false;
  std::size_t layers = 0;                ///< Of all files.
  std::size_t first_layer = 0;           ///< Of this rank's files.
  std::size_t depth = 1;                 ///< How many layers are read at a time.
  std::optional<io::Tiling> tiles = {};  ///< Of the result.
};

/// The fold of one tile.
struct Job {
  Task* task;
  std::size_t tile;
  Fold fold;

  [[nodiscard]] io::Box box() const { return (*task->tiles)[tile]; }
  [[nodiscard]] bool ends_task() const { return tile + 1 == task->tiles->size(); }
};

/// One run of the command, from one rank's side. A process that is alone has no world.
class Reduction {
 public:
  Reduction(const ReduceOptions& options, World& world)
      : options_{options},
        world_{world},
        rank_{world.rank()},
        ranks_{world.size()},
        bound_{options.bound} {
    if (options.filter) bound_.absolute.reset();
  }

  void run() {
    io::DataVariables variables;
    world_.all_or_none([&] {
      op_ = parse_fold_op(options_.op);
      check_index_output(options_, op_);
      variables = choose_variables(options_);
      tasks_.reserve(variables.foldable.size());
      for (const std::string& name : variables.foldable) add_task(name);
      if (tasks_.empty()) add_task(std::nullopt);
      check_files();
    });
    require_same_arrays();
    agree_on_bound();
    std::vector<FoldOutputs::Array> arrays;
    arrays.reserve(tasks_.size());
    for (Task& task : tasks_) arrays.push_back(prepare(task));
    world_.all_or_none([&] {
      if (rank_ == 0) outputs_.emplace(options_, op_, std::move(arrays), variables.constant);
    });
    while (!fold_all()) {
      world_.all_or_none([&] {
        if (outputs_) outputs_->start_again();
      });
    }
    world_.all_or_none([&] {
      if (!outputs_) return;
      outputs_->publish();
      for (const std::string& name : variables.not_numbers)
        print_error(fmt::format("the result lacks '{}', which holds text or records", name));
    });
  }

 private:
  void add_task(const std::optional<std::string>& variable) {
    tasks_.push_back({variable, {options_, variable, rank_, ranks_}});
  }

  /// File by file, so that each is opened once.
  void check_files() {
    const InputFiles& share = tasks_.front().inputs;
    for (std::size_t position = share.begin(); position < share.end(); ++position) {
      for (Task& task : tasks_) task.inputs.check(position);
      for (Task& task : tasks_) task.inputs.leave(position, tasks_.size() == 1);
    }
  }

  template <class T>
  T largest_of(T own) {
    world_.allreduce(std::span<T>{&own, 1}, max);
    return own;
  }

  void require_same_arrays() {
    std::string arrays;
    for (const Task& task : tasks_) {
      const io::ArrayInfo& array = task.inputs.first();
      arrays +=
          fmt::format("{} {} {} {} {} {}", task.variable.value_or(""), traits_of(array.type).name,
                      io::to_string(array.shape), array.order == io::Order::c,
                      io::to_string(task.inputs.first_chunk()), options_.over.value_or(""));
    }
    const std::size_t mark = std::hash<std::string>{}(arrays);
    const std::size_t largest = largest_of(mark);
    world_.all_or_none([&] {
      if (largest != mark)
        fail(ErrorCode::io, "{} is not the same array on every rank", options_.inputs.front());
    });
  }

  void agree_on_bound() {
    const double own = bound_.absolute.value_or(-1);
    const double largest = largest_of(own);
    world_.all_or_none([&] {
      if (own != largest)
        fail(ErrorCode::mismatch, "--abs is {} on some ranks, but not on rank {}", largest, rank_);
    });
  }

  InputSurvey survey_all(const InputFiles& inputs) {
    InputSurvey survey = inputs.survey();
    for (std::size_t* number : {&survey.has_c_order, &survey.has_fortran_order, &survey.has_float64,
                                &survey.has_gaps, &survey.most_layers}) {
      *number = largest_of(*number);
    }
    world_.allreduce(std::span{survey.chunk}, max);
    return survey;
  }

  void count_layers(Task& task) {
    std::vector<std::size_t> layers(ranks_);
    for (std::size_t position = task.inputs.begin(); position < task.inputs.end(); ++position)
      layers[rank_] += task.inputs.layers_of(position);
    world_.allreduce(std::span{layers}, sum);
    task.first_layer = std::reduce(layers.begin(), layers.begin() + rank_);
    task.layers = std::reduce(layers.begin(), layers.end());
  }

  void plan(Task& task, const InputSurvey& survey) const {
    if (task.layers == 0 || task.layers > UINT32_MAX) {
      fail(ErrorCode::io, "the files have {} steps along {}, but 1 to {} can be folded",
           task.layers, options_.over.value_or(""), UINT32_MAX);
    }
    const Scalar type = survey.has_float64 != 0 ? Scalar::float64 : task.inputs.first().type;
    std::optional<io::Cells> given_fill;
    if (options_.reading.fill) given_fill = io::parse_fill_value(*options_.reading.fill, type);
    std::optional<io::Cells> files_fill = task.inputs.first_fill();
    io::Cells spare;
    if (files_fill) io::convert(*files_fill, type, spare);
    task.plan = plan_fold(op_, type, given_fill, files_fill);
    task.has_gaps = survey.has_gaps != 0;
    const Fold checks_the_bound{task.plan, bound_, task.has_gaps};
  }

  /// Settles with the other ranks how the task is done, and gives what it yields.
  FoldOutputs::Array prepare(Task& task) {
    const InputSurvey survey = survey_all(task.inputs);
    count_layers(task);
    world_.all_or_none([&] {
      if (tasks_.size() == 1) return plan(task, survey);
      io::about_file(fmt::format("the variable '{}'", *task.variable), [&] { plan(task, survey); });
    });
    auto [box, chunk] = choose_boxes(task.inputs, survey);
    task.inputs.expect_boxes(box, survey.has_c_order != 0 && survey.has_fortran_order != 0);
    io::ArrayInfo result = task.inputs.first();
    result.type = task.plan.result;
    const std::optional<std::size_t> axis = task.inputs.folded_axis();
    if (axis) {
      task.depth = std::exchange(box[*axis], 1);
      result.shape[*axis] = 1;
      chunk.clear();
    }
    task.tiles.emplace(result.shape, box, result.order);
    return {{.source = task.variable.value_or(""),
             .array = result,
             .chunk = chunk.empty() ? box : chunk,
             .keeps_chunks = !chunk.empty(),
             .fill = task.plan.fill},
            axis};
  }

  /// Gives false as soon as a result turns out to need another fill value.
  bool fold_all() {
    std::size_t steps = 0;
    for (const Task& task : tasks_) {
      for (std::size_t position = task.inputs.begin(); position < task.inputs.end(); ++position)
        steps +=
            task.tiles->size() * ((task.inputs.layers_of(position) + task.depth - 1) / task.depth);
    }
    ProgressBar progress{rank_ == 0 ? open_terminal() : io::File{}, steps};
    std::vector<Job> batch;
    do {
      // Rank 0 writes each batch while the others already read the next.
      world_.all_or_none([&] {
        write(batch);
        if (needs_another_fill()) return;
        advance(batch);
        fold_share(batch, progress);
      });
      if (largest_of(needs_another_fill() ? 1 : 0) != 0) return false;
      for (Job& job : batch) {
        if (ranks_ > 1) job.fold.merge(world_, job.task->layers);
      }
    } while (!batch.empty());
    return true;
  }

  [[nodiscard]] bool needs_another_fill() const {
    return outputs_ && outputs_->needs_another_fill();
  }

  void write(std::span<Job> batch) {
    for (Job& job : batch) {
      if (outputs_ && !needs_another_fill()) {
        outputs_->write(static_cast<std::size_t>(job.task - tasks_.data()), job.box(),
                        job.fold.finish(job.task->layers));
      }
      if (job.ends_task()) job.task->inputs.rest();
    }
  }

  /// Replaces the jobs by those that follow: a few small variables, or some tiles of a large one.
  void advance(std::vector<Job>& batch) {
    auto task = tasks_.begin();
    std::size_t tile = 0;
    if (!batch.empty()) {
      task += batch.back().task - tasks_.data() + (batch.back().ends_task() ? 1 : 0);
      tile = batch.back().ends_task() ? 0 : batch.back().tile + 1;
    }
    const bool files_stay_open = options_.inputs.size() <= InputFiles::most_kept_open * ranks_;
    if (tile != 0 && files_stay_open) {
      batch.front().tile = tile;  // Its memory serves again.
      return;
    }
    batch.clear();
    for (std::size_t room = batch_cells.value(); task != tasks_.end(); ++task) {
      const std::size_t cells = io::cell_count(task->tiles->tile()).value();
      const std::size_t tiles = task->tiles->size();
      const std::size_t need = cells * (tiles + task->depth - 1);
      const bool is_large = need > room;
      if (is_large && !batch.empty()) return;
      const std::size_t count = !is_large         ? tiles
                                : files_stay_open ? 1
                                                  : std::max<std::size_t>(1, room / cells);
      for (std::size_t next = tile; next < std::min(tiles, tile + count); ++next)
        batch.push_back({&*task, next, {task->plan, bound_, task->has_gaps}});
      if (is_large && !batch.empty()) return;
      if (!is_large) room -= need;
    }
  }

  static void fold_share(std::span<Job> batch, ProgressBar& progress) {
    if (batch.empty()) return;
    std::vector<std::size_t> layers_before;
    for (Job& job : batch) {
      job.fold.start(io::cell_count(job.box().shape));
      layers_before.push_back(job.task->first_layer);
    }
    const InputFiles& share = batch.front().task->inputs;
    for (std::size_t position = share.begin(); position < share.end(); ++position) {
      for (std::size_t at = 0; at < batch.size(); ++at) {
        fold_file(batch[at], position, layers_before[at], progress);
        layers_before[at] += batch[at].task->inputs.layers_of(position);
      }
      for (const Job& job : batch) job.task->inputs.leave(position, !batch.back().ends_task());
    }
  }

  static void fold_file(Job& job, std::size_t position, std::size_t layers_before,
                        ProgressBar& progress) {
    InputFiles& inputs = job.task->inputs;
    const std::size_t layers = inputs.layers_of(position);
    io::Box box = job.box();
    for (std::size_t layer = 0; layer < layers; layer += job.task->depth) {
      if (const auto axis = inputs.folded_axis()) {
        box.start[*axis] = layer;
        box.shape[*axis] = std::min(job.task->depth, layers - layer);
      }
      job.fold.add(inputs.read(position, box), inputs.missing(), layers_before + layer);
      progress.step();
    }
  }

  const ReduceOptions& options_;
  World& world_;
  int rank_;
  int ranks_;
  BoundOptions bound_;  ///< On what the ranks exchange.
  FoldOp op_;
  std::vector<Task> tasks_;
  std::optional<FoldOutputs> outputs_;
};

}  // namespace

int execute(const ReduceOptions& options) {
  if (has_launcher()) return on_ranks().run([&](World& world) { Reduction{options, world}.run(); });
  kernels::active_target();  // Reads, and so checks, the settings.
  World alone;
  Reduction{options, alone}.run();
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
