#include "core/launcher.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

namespace allfold {
namespace {

constexpr const char* of_another_mpi = "it belongs to another MPI";

// Where launchers nest, the earlier one here is the inner one, and its count holds.
constexpr auto launchers = std::to_array<Launcher>({
    {"torchrun", "TORCHELASTIC_RUN_ID", "WORLD_SIZE", "/libtorch", "it is no MPI launcher"},
    {"Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "/libmpi",
     of_another_mpi},
    {"a PMI launcher such as MPICH's mpiexec", "PMI_SIZE", "PMI_SIZE", "/libmpi", of_another_mpi},
    {"MPICH's mpiexec", "MPI_LOCALNRANKS", "MPI_LOCALNRANKS", "/libmpi", of_another_mpi},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "/libmpi",
     "its --mpi option does not suit this MPI"},
});

/// `srun -n 4 --pty bash` counts four tasks, but what is typed there runs once.
bool is_in_slurm_shell() {
  if (std::getenv("SLURM_PTY_PORT") == nullptr) return false;
  // The tasks of a later srun inherit the variable, but have no terminal.
  const int terminal = ::open("/dev/tty", O_RDONLY | O_CLOEXEC);
  return terminal >= 0 && ::close(terminal) == 0;
}

bool descends_from_rank(const Launcher& launcher) {
  const auto has = [](const std::string& environment, const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && environment.find(fmt::format("{0}{1}={2}{0}", '\0', variable,
                                                            value)) != std::string::npos;
  };
  for (pid_t process = ::getppid(); process > 0; process = parent_of(process)) {
    const std::string environment = '\0' + process_entry(process, "environ");
    if (!has(environment, launcher.mark) || !has(environment, launcher.size)) return false;
    if (process_entry(process, "maps").find(launcher.rank_library) != std::string::npos)
      return true;
  }
  return false;
}

Launch find_launch() {
  const auto* launcher = std::ranges::find_if(
      launchers, [](const Launcher& each) { return std::getenv(each.mark) != nullptr; });
  if (launcher == launchers.end()) return {};
  int processes = 1;
  if (const char* text = std::getenv(launcher->size)) {
    std::from_chars(text, text + std::strlen(text), processes);
  }
  const bool is_srun = launcher == &launchers.back();
  if (processes <= 1 || (is_srun && is_in_slurm_shell()) || descends_from_rank(*launcher))
    return {};
  return {launcher, processes};
}

}  // namespace

const Launch& this_launch() {
  static const Launch launch = find_launch();
  return launch;
}

bool has_launcher() {
  constexpr std::array marks{"PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_PORT"};
  return this_launch().processes > 1 ||
         std::ranges::any_of(marks, [](const char* mark) { return std::getenv(mark) != nullptr; });
}

pid_t find_launcher(Proxies proxies) {
  for (pid_t process = ::getppid(); process > 0; process = parent_of(process)) {
    const std::string path = link_of(process, "exe");
    const std::string name = path.substr(path.rfind('/') + 1);
    const bool is_proxy = name.starts_with("hydra_") || name == "orted" || name == "prted";
    if (name.starts_with("mpiexec") || name.starts_with("mpirun") || name == "orterun" ||
        name == "prterun" || name == "prte" || (is_proxy && proxies == Proxies::count))
      return process;
  }
  return 0;
}

}  // namespace allfold
