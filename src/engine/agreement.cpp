#include "engine/agreement.hpp"

#include <new>

namespace allfold::engine {
namespace {

const TeamLacksMemory prepared_error;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

TeamLacksMemory lack_of_memory() { return prepared_error; }

bool succeeds_everywhere(const Startup& startup, FunctionRef<bool()> step) {
  bool has_succeeded = false;
  try {
    has_succeeded = step();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): all ranks hear of it below.
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  return all_agree(startup, has_succeeded);
}

void allocate_everywhere(const Startup& startup, FunctionRef<void()> step) {
  if (!succeeds_everywhere(startup, [&] { return step(), true; })) throw lack_of_memory();
}

}  // namespace allfold::engine
