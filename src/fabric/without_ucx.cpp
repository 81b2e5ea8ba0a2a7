#include "engine/agreement.hpp"
#include "fabric/fabric.hpp"

namespace allfold::fabric {

std::unique_ptr<Fabric> connect_ucx(const engine::Startup& startup) {
  engine::lowest_of(startup, startup.rank());  // Ranks that have UCX ask who lacks it.
  fail(ErrorCode::network,
       "a group that spans nodes needs UCX, but this Allfold was built without it. Install "
       "libucx-dev (Debian, Ubuntu) or ucx (conda-forge), then reinstall Allfold with pip's "
       "--no-cache-dir");
}

}  // namespace allfold::fabric
