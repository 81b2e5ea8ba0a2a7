#include "engine/agreement.hpp"

#include <new>

namespace allfold::engine {
namespace {

const TeamLacksMemory prepared_error;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

TeamLacksMemory lack_of_memory() { return prepared_error; }

bool succeeds_here(FunctionRef<bool()> step) {
  try {
    return step();
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    return false;
  }
}

bool succeeds_everywhere(const Startup& startup, FunctionRef<bool()> step) {
  return all_agree(startup, succeeds_here(step));
}

void allocate_everywhere(const Startup& startup, FunctionRef<void()> step) {
  if (!succeeds_everywhere(startup, [&] { return step(), true; })) throw lack_of_memory();
}

}  // namespace allfold::engine
