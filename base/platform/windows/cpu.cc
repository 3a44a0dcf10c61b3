#include "base/platform/cpu.h"

#include <algorithm>
#include <bit>
#include <thread>

#include "base/platform/windows/win32.h"

namespace keel::platform {

size_t usable_cores() {
  DWORD_PTR allowed = 0;  // It stays 0 for a process in several groups of 64 processors.
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  return allowed != 0 ? std::popcount(allowed) : std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace keel::platform
