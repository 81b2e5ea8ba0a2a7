// A fault of each kind that the interpreter must catch, beside the same kernel without it.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstring>

#include "launch.hpp"

namespace allfold::ptx {
namespace {

class PtxInterpreter : public ::testing::Test {
 protected:
  static constexpr unsigned threads = 64;

  /// `%own` is this thread's word of global memory, and `%cell` that of shared memory. `%p` is set
  /// in the first 16 threads. Gives the fault.
  std::string fault_of(std::string_view body) {
    const std::string module = fmt::format(R"(.visible .entry k(.param .u64 data) {{
      .reg .pred %p; .reg .b32 %t, %v, %cell; .reg .b64 %own; .shared .align 4 .b8 cells[256];
      ld.param.u64 %own, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %own;
      mad.lo.u32 %cell, %t, 4, cells; setp.lt.u32 %p, %t, 16; mov.u32 %v, %t;
      {} st.global.u32 [%own], %v; }})",
                                           body);
    try {
      const Kernel kernel = parse_kernel(module, "k");
      Launch launch{&kernel, {}, {threads}, 0, std::vector<std::byte>(sizeof words.address)};
      std::memcpy(launch.parameters.data(), &words.address, sizeof words.address);
      run(launch, memory, controls);
    } catch (const Fault& fault) {
      return fault.what();
    }
    return "";
  }

  void expect_fault(std::string_view kind, std::string_view body) {
    const std::string fault = fault_of(body);
    EXPECT_NE(fault.find(kind), std::string::npos) << body << " gave: " << fault;
  }

  std::uint32_t result_of(std::string_view body, unsigned thread) {
    EXPECT_EQ(fault_of(body), "");
    return reinterpret_cast<const std::uint32_t*>(words.contents)[thread];
  }

  AddressSpace memory;
  const AddressSpace::Region& words = memory.allocate(Kind::device, std::size_t{4} * threads);
  Controls controls;
};

TEST_F(PtxInterpreter, CatchesAccessesOutOfBounds) {
  EXPECT_EQ(result_of("@%p ld.global.u32 %v, [%own+4];", 0), 0xa5a5a5a5);
  expect_fault("outside any allocation", "ld.global.u32 %v, [%own+4];");
  expect_fault("outside any allocation", "st.u8 [%own+-1], %v;");
  expect_fault("outside a space of 256", "ld.shared.u32 %v, [%cell+4];");
  expect_fault("outside a space of 8", "ld.param.u32 %v, [data+8];");
}

TEST_F(PtxInterpreter, CatchesMisalignedAccesses) {
  EXPECT_EQ(result_of("ld.global.s16 %v, [%own+2];", 0), 0xffffa5a5);
  expect_fault("misaligned", "@%p ld.global.u32 %v, [%own+2];");
  expect_fault("misaligned", "@%p ld.shared.v2.u32 {%v, %t}, [%cell];");
}

TEST_F(PtxInterpreter, CatchesDivergentBarriers) {
  EXPECT_EQ(result_of("@%p bra $on; add.u32 %v, %v, 100; $on: bar.sync 0;", 16), 116U);
  expect_fault("divergent barrier", "@%p bra $on; bar.sync 0; $on:");
  expect_fault("divergent barrier",
               "setp.lt.u32 %p, %t, 32; @%p bra $a; bar.sync 0; ret; $a: bar.sync 0;");
}

TEST_F(PtxInterpreter, CatchesBadMasks) {
  EXPECT_EQ(result_of("@%p shfl.sync.bfly.b32 %v, %t, 3, 31, 0xffff;", 4), 7U);
  EXPECT_EQ(result_of("vote.sync.ballot.b32 %v, %p, -1;", 20), 0xffffU);
  expect_fault("not in its own", "shfl.sync.bfly.b32 %v, %t, 3, 31, 0xffff;");
  expect_fault("takes no part", "@%p shfl.sync.down.b32 %v, %t, 1, 31, 0xffff;");
  expect_fault("a bad mask", "@%p bra $on; vote.sync.ballot.b32 %v, %p, -1; $on: bar.sync 0;");
}

TEST_F(PtxInterpreter, CatchesRacesOnSharedMemory) {
  const auto exchange = [](std::string_view barrier, int distance) {
    return fmt::format(
        "st.shared.u32 [%cell], %t; {} xor.b32 %cell, %cell, {}; ld.shared.u32 %v, [%cell];",
        barrier, 4 * distance);
  };
  EXPECT_EQ(result_of(exchange("bar.sync 0;", 32), 1), 33U);
  EXPECT_EQ(result_of(exchange("bar.warp.sync -1;", 2), 1), 3U);
  EXPECT_EQ(fault_of("atom.shared.add.u32 %v, [cells], 1;"), "");
  expect_fault("a race", exchange("", 2));
  expect_fault("a race", exchange("bar.warp.sync -1;", 32));
  expect_fault("a race",
               "ld.shared.u32 %v, [cells]; bar.warp.sync -1; setp.eq.u32 %p, %t, 63; @%p "
               "st.shared.u8 [cells+3], %t;");
}

TEST_F(PtxInterpreter, RefusesWhatItDoesNotKnow) {
  expect_fault("unknown instruction", "tanh.approx.f32 %v, %v;");
  expect_fault("unknown instruction", "add.sat.s32 %v, %v, 1;");
  expect_fault("unknown instruction", "ld.const.u32 %v, [%own];");
  expect_fault("unknown operand", "mov.u32 %v, %clock;");
}

TEST_F(PtxInterpreter, CountsInstructionsAndSectors) {
  EXPECT_EQ(fault_of(""), "");
  EXPECT_EQ(controls.counts.instructions, 2 * 8U);
  EXPECT_EQ(controls.counts.requests, 2U);
  EXPECT_EQ(controls.counts.sectors, 8U);
}

TEST_F(PtxInterpreter, AHostAccessToDeviceMemoryCrashes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  EXPECT_DEATH(*reinterpret_cast<volatile int*>(words.address) = 1, "");
}

}  // namespace
}  // namespace allfold::ptx
