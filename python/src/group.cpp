// The extension allfold._group: process groups, and the memory that their ranks can map. It needs
// no MPI and knows nothing of PyTorch.

#include "group/group.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <unistd.h>

#include <cstring>

#include "codec/grid.hpp"
#include "engine/compression/streams.hpp"
#include "memory/device/device.hpp"
#include "node/shared_heap.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;
using group::Seconds;
using WorkPointer = std::shared_ptr<group::Work>;

/// The only thread that runs Python's signal handlers.
unsigned long main_thread = 0;
/// How many threads will take the GIL back in this extension. One that did so while Python exits
/// would abort the process. The GIL guards it.
int threads_away = 0;

bool has_signal_raised() {
  if (PyThread_get_thread_ident() != main_thread) return false;
  const nb::gil_scoped_acquire locked;
  return PyErr_CheckSignals() != 0;
}

template <class Call>
auto without_gil(const Call& call) {
  ++threads_away;
  const std::unique_ptr<int, void (*)(int*)> away{&threads_away, [](int* count) { --*count; }};
  try {
    const nb::gil_scoped_release unlocked;
    return call();
  } catch (const group::Interrupted&) {
    throw nb::python_error{};
  }
}

std::optional<Seconds> to_seconds(std::optional<double> seconds) {
  return seconds ? std::optional{Seconds{*seconds}} : std::nullopt;
}

/// From addresses and counts in turn.
std::vector<group::Block> blocks_of(const nb::tuple& numbers) {
  std::vector<group::Block> blocks;
  for (std::size_t at = 0; at + 1 < numbers.size(); at += 2)
    blocks.push_back(
        {nb::cast<std::uintptr_t>(numbers[at]), nb::cast<std::size_t>(numbers[at + 1])});
  return blocks;
}

/// A forked child has none of the group's threads, so it neither uses nor destroys the group.
class OwnGroup {
 public:
  OwnGroup(int rank, int ranks, int rank_in_job, const nb::callable& allgather, double timeout) {
    const auto through_python = [&](std::span<const std::byte> own, void* all) {
      const auto joined = nb::cast<nb::bytes>(allgather(nb::bytes{own.data(), own.size()}));
      if (joined.size() != own.size() * ranks)
        fail(ErrorCode::mismatch, "the ranks have different versions of Allfold");
      std::memcpy(all, joined.data(), joined.size());
    };
    group_ = std::make_unique<group::Group>(group::Group::Place{rank, ranks, rank_in_job},
                                            through_python, Seconds{timeout}, has_signal_raised);
  }
  OwnGroup(const OwnGroup&) = delete;
  OwnGroup& operator=(const OwnGroup&) = delete;
  ~OwnGroup() {
    if (is_inherited()) std::ignore = group_.release();
    without_gil([&] { group_.reset(); });
  }

  group::Group* operator->() const {
    if (is_inherited()) fail(ErrorCode::network, "a forked process cannot use its parent's group");
    return group_.get();
  }

  /// Called in a forked child.
  static void note_fork() { ++forks; }

 private:
  [[nodiscard]] bool is_inherited() const { return made_after_ != forks; }

  static inline int forks = 0;
  int made_after_ = forks;
  std::unique_ptr<group::Group> group_;
};

/// In place of a built-in op's number.
constexpr int average = -1;

WorkPointer call(const OwnGroup& group, bool waits, int kind, int scalar, const nb::tuple& send,
                 const nb::tuple& receive, bool is_listed, int root, int op, bool reproducible,
                 std::optional<double> error_bound, std::uintptr_t stream,
                 std::optional<double> timeout) {
  const group::ArrayArguments arguments{static_cast<Collective>(kind),
                                        static_cast<Scalar>(scalar),
                                        blocks_of(send),
                                        blocks_of(receive),
                                        is_listed,
                                        root,
                                        op == average ? sum : static_cast<BuiltinOp>(op),
                                        op == average,
                                        // NOLINTNEXTLINE(performance-no-int-to-ptr)
                                        {.reproducible = reproducible,
                                         .error_bound = error_bound,
                                         .stream = std::bit_cast<CUstream_st*>(stream)}};
  const std::string name{traits_of(arguments.kind).name};
  group::ArrayCall checked = named(
      name.c_str(), [&] { return group::ArrayCall{arguments, group->rank(), group->ranks()}; });
  return without_gil([&]() -> WorkPointer {
    if (!waits) return group->start(std::move(checked), to_seconds(timeout));
    group->run(std::move(checked), to_seconds(timeout));
    return nullptr;
  });
}

/// The caller keeps `step` alive until the work has ended. Unless it waits, the step must not
/// raise.
WorkPointer take_step(const OwnGroup& group, bool waits, nb::handle step) {
  const auto in_python = [step] {
    const nb::gil_scoped_acquire locked;
    step();
  };
  return without_gil([&]() -> WorkPointer {
    return waits ? (group->queue().run(in_python), nullptr) : group->queue().start(in_python);
  });
}

WorkPointer transfer(const OwnGroup& group, bool sends, int peer, int tag, std::uintptr_t address,
                     std::size_t size) {
  if (peer >= group->ranks() || peer < (sends ? 0 : fabric::any))
    fail(ErrorCode::invalid_rank, "the peer is {}, but there are {} ranks", peer, group->ranks());
  if (tag < 0) fail(ErrorCode::invalid_argument, "the tag is {}, but must not be negative", tag);
  const std::span bytes{std::bit_cast<std::byte*>(address), size};
  return without_gil([&] {
    group::Messenger& messenger = group->messenger();
    return sends ? messenger.send(peer, tag, bytes) : messenger.receive(peer, tag, bytes);
  });
}

/// Once the work has ended, `number` is written to the pipe.
void announce_end(const OwnGroup& group, group::Work& work, int pipe, std::uint64_t number) {
  without_gil([&] {
    if (auto* message = dynamic_cast<group::Message*>(&work)) group->messenger().await(*message);
    work.when_ended([=] {
      while (write(pipe, &number, sizeof number) < 0 && errno == EINTR) {
      }
    });
  });
}

double quantisation_step(int scalar, double error_bound, int ranks) {
  const engine::Signature sum_of_all{
      .kind = Collective::allreduce, .op = sum, .operands = ranks, .tolerance = {error_bound}};
  return codec::quantiser_of(engine::grid_for(sum_of_all, static_cast<Scalar>(scalar))).step;
}

std::optional<nb::ndarray<nb::numpy, std::uint8_t>> shared_bytes(std::size_t size) {
  void* memory = node::allocate_shared(Bytes{size});
  if (memory == nullptr) return std::nullopt;
  const nb::capsule owner{memory, [](void* unused) noexcept { node::free_shared(unused); }};
  return {{memory, {size}, owner}};
}

template <class Table>
nb::dict numbers_of(const Table& table) {
  nb::dict numbers;
  for (std::size_t row = 0; row < table.size(); ++row)
    numbers[std::string{table[row].name}.c_str()] = row;
  return numbers;
}

void bind_tables(nb::module_& module) {
  module.attr("collectives") = numbers_of(collective_table);
  module.attr("scalars") = numbers_of(scalar_table);
  nb::dict ops;
  ops["avg"] = average;
  for (std::size_t op = 0; op < builtin_op_count; ++op)
    ops[std::string{name_of(static_cast<BuiltinOp>(op))}.c_str()] = op;
  module.attr("ops") = ops;
}

void bind_group(nb::module_& module) {
  const auto one = nb::arg();
  const auto maybe = nb::arg().none();
  nb::class_<group::Work>{module, "Work"}
      .def("has_ended", &group::Work::has_ended)
      .def("sender",
           [](const group::Work& work) { return dynamic_cast<const group::Message&>(work).peer; });
  nb::class_<OwnGroup>{module, "Group"}
      .def(nb::init<int, int, int, const nb::callable&, double>())
      .def("call", call, one, one, one, one, one, one, one, one, one, maybe, one, maybe)
      .def("take_step", take_step)
      .def("transfer", transfer)
      .def("announce_end", announce_end)
      .def(
          "wait",
          [](const OwnGroup& group, group::Work& work, std::optional<double> limit) {
            return without_gil([&] { return group->wait(work, to_seconds(limit)); });
          },
          one, maybe)
      .def("set_timeout", [](const OwnGroup& group,
                             double seconds) { group->messenger().set_timeout(Seconds{seconds}); })
      .def("steps", [](const OwnGroup& group) { return group->queue().steps(); })
      .def("is_idle", [](const OwnGroup& group) { return group->queue().is_idle(); })
      .def("close", [](const OwnGroup& group) { without_gil([&] { group->close(); }); })
      .def("abort", [](const OwnGroup& group, const std::string& reason) {
        without_gil([&] { group->abort(reason); });
      });
}

}  // namespace
}  // namespace allfold::python

NB_MODULE(_group, module) {
  using namespace allfold::python;
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    OwnGroup::note_fork();
    main_thread = PyThread_get_thread_ident();
    threads_away = 0;
  });
  const nb::exception<allfold::group::NeedsCopy> needs_copy{module, "NeedsCopy"};
  bind_tables(module);
  bind_group(module);
  module.def("reaches_gpus", [] { return allfold::memory::device() != nullptr; });
  module.def("is_always_reproducible", [] { return allfold::settings().reproducible; });
  module.def("threads_away", [] { return threads_away; });
  module.def("quantisation_step", quantisation_step);
  module.def("shared_bytes", shared_bytes);
  module.attr("loan_of") = nb::capsule{reinterpret_cast<void*>(allfold::node::loan_of)};
}
