#pragma once

#include "memory/device/codec_job.hpp"

namespace allfold::testing {

/// Runs the codec's kernel bodies, one member of a team after another.
void run_codec_on_cpu(const memory::CodecJob& job);

}  // namespace allfold::testing
