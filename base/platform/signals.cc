#include <csignal>

#include "base/platform/child_process.h"

namespace keel::platform {

const char* meaning_of_signal(int signal) {
  switch (signal) {
    case SIGSEGV: return "a segmentation fault";
    case SIGABRT: return "an abort";
    case SIGILL: return "an illegal instruction";
    case SIGFPE: return "an arithmetic fault";
    case SIGTERM: return "a request to end";
#ifdef SIGKILL
    case SIGKILL: return "a kill, as when the system lacks memory";
#endif
    default: return "";
  }
}

}  // namespace keel::platform
