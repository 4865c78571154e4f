// The functions of libsenone-nccl.so. Every rank calls them.
#pragma once

#include "ranks/link.h"
#include "ranks/watchdog.h"

namespace senone {

// SenoneTryNccl: if NCCL cannot join some rank's GPU, every rank gets the same Error.
using TryNccl = void(Ranks& ranks);

// SenoneOpenNccl: a later fault of the network goes to `on_fault`, which must end the process.
using OpenNccl = Link*(Ranks& ranks, Device& device, const Watchdog::OnFault& on_fault);

}  // namespace senone
