#pragma once

#include <vector>

#include "core/function_ref.hpp"
#include "engine/task.hpp"

namespace allfold::testing {

/// Runs `body` in a thread for each entry of `nodes`, which says where that rank is.
void on_thread_ranks(const std::vector<int>& nodes,
                     FunctionRef<void(engine::Team&, const engine::Startup&)> body);

/// A call and all that its task needs.
struct PlannedCall {
  PlannedCall(engine::Team& team, const engine::Startup& startup, Call given,
              const engine::Terms& asked)
      : call{std::move(given)},
        terms{asked},
        signature{engine::signature_of(call, terms, team.ranks(), team.ranks())},
        route{team.route_for(signature, startup)},
        task{&team, call, terms, signature, route} {}

  void wait();

  Call call;
  engine::Terms terms;
  engine::Signature signature;
  engine::Route route;
  engine::Task task;
};

}  // namespace allfold::testing
