// The command's part for one MPI.
#include "allfold/communicator.hpp"
#include "cli/bench/bench.hpp"
#include "cli/on_ranks.hpp"
#include "cli/ranks/agreement.hpp"
#include "cli/tune/tune.hpp"
#include "core/element.hpp"

namespace allfold::cli {
namespace {

class MpiWorld final : public World {
 public:
  [[nodiscard]] int rank() const override { return ranks_.rank(); }
  [[nodiscard]] int size() const override { return ranks_.size(); }

  void fold_for_all(const Share& share) override {
    ranks_.allreduce(MPI_IN_PLACE, share.items, share.count, type_in(share), share.op,
                     {.error_bound = share.error_bound, .threads = share.threads});
  }
  void fold_for_first(const Share& share) override {
    ranks_.reduce(rank() == 0 ? MPI_IN_PLACE : share.items, share.items, share.count,
                  type_in(share), share.op, 0,
                  {.error_bound = share.error_bound, .threads = share.threads});
  }
  void all_or_none(FunctionRef<void()> step) override { cli::all_or_none(step); }

 private:
  static AnyType type_in(const Share& share) {
    return {share.element, to_bytes(extent_of(share.element)).value()};
  }

  Communicator ranks_{MPI_COMM_WORLD};
};

int run_in_world(FunctionRef<void(World&)> job) {
  return run_on_all_ranks([&] {
    MpiWorld world;
    job(world);
  });
}

}  // namespace

extern "C"
    [[gnu::visibility("default")]] const OnRanks allfold_on_ranks{run_in_world, execute, execute};

}  // namespace allfold::cli
