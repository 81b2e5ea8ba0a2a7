#include "mpi/network/network.hpp"

namespace allfold::mpi {

void Network::tune_with(const schedule::Tuning* tuning) {
  tuning_ = tuning;
  tunes_movers_ = tuning != nullptr && std::ranges::any_of(tuning->rules, [](const auto& rule) {
                    return only_moves(rule.kind) && rule.wish.algorithm;
                  });
  programs_ = {};
}

const Network::Program& Network::look_up(const schedule::Problem& problem,
                                         schedule::Access access) {
  const auto find = [&](const auto& fits) {
    return std::ranges::find_if(
        programs_, [&](const Program& known) { return known.access == access && fits(known); });
  };
  auto* program = find([&](const Program& known) { return known.problem == problem; });
  if (program == programs_.end()) {
    const schedule::Plan plan =
        schedule::choose(problem, map_, tuning_ != nullptr ? tuning_->wish_for(problem) : wish_);
    program = find([&](const Program& known) { return known.plan.shape == plan.shape; });
    if (program == programs_.end()) {
      oldest_ = (oldest_ + 1) % programs_.size();
      program = &programs_[oldest_];
      program->schedule = schedule::build(plan.shape, map_, rank_, access);
    }
    program->problem = problem;
    program->access = access;
    program->plan = plan;
  }
  latest_ = program - programs_.begin();
  return *program;
}

}  // namespace allfold::mpi
