#include "cli/info.hpp"

#include <fmt/ranges.h>

#include <cstdlib>

#include "allfold/version.hpp"
#include "cli/mpi_choice.hpp"
#include "cli/output.hpp"
#include "core/settings.hpp"
#include "kernels/target.hpp"

namespace allfold::cli {

namespace {

void print_mpi(const InfoOptions& options) {
  std::optional<MpiChoice> mpi = options.program ? mpi_of_program(*options.program) : std::nullopt;
  if (options.program && !mpi)
    print_output("Program  is linked to no MPI, so the drop-in waits for the one that it loads\n");
  if (!mpi) mpi = own_mpi();
  std::vector<std::string_view> titles;
  for (const mpi_abi::Abi& abi : mpi_abi::built_abis()) titles.emplace_back(abi.title);
  print_output("Builds   {}\n",
               titles.empty() ? "for no MPI" : fmt::format("for {}", fmt::join(titles, ", ")));
  if (!mpi) return print_output("MPI      none was found\n");
  const auto library = mpi_abi::Object::named(mpi->library.c_str());
  const mpi_abi::Part adapter = open_part(*mpi, "");
  print_output("MPI      {}, as {}\nChosen   {}\n", describe_mpi(library).data(), mpi->reason,
               adapter.handle != nullptr ? fmt::format("the build for {}", adapter.abi->title)
                                         : fmt::format("none: {}", adapter.text.data()));
}

}  // namespace

int execute(const InfoOptions& options) {
  const std::string_view simd = kernels::active_target();  // A bad setting stops it here.
  print_output("Allfold  {}\n", version());
  print_mpi(options);
  print_output("SIMD     {} (available: {})\n\nSettings\n", simd,
               fmt::join(kernels::available_targets(), ", "));
  for (const SettingDescription& setting : describe(settings())) {
    print_output("  {}={}\n      {}\n", setting.name, setting.value, setting.meaning);
  }
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
