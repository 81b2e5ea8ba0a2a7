#include "cli/info.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "allfold/allfold.hpp"
#include "cli/output.hpp"
#include "core/settings.hpp"
#include "kernels/target.hpp"

namespace allfold::cli {

int execute(const InfoOptions& /*options*/) {
  print_output("Allfold  {}\nMPI      {}\nSIMD     {} (available: {})\n\nSettings\n", version(),
               mpi_library(), kernels::active_target(),
               fmt::join(kernels::available_targets(), ", "));
  for (const SettingDescription& setting : describe(settings())) {
    print_output("  {}={}\n      {}\n", setting.name, setting.value, setting.meaning);
  }
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
