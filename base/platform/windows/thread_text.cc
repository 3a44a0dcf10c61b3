#include "base/platform/thread_text.h"

#include <cstdlib>
#include <cstring>

#include "base/platform/process_singleton.h"
#include "base/platform/windows/win32.h"

namespace keel::platform {

const char* keep_text_for_this_thread(const char* text) noexcept {
  const DWORD slot = process_singleton([] {
    const auto release = +[](void* kept) { std::free(kept); };
    // Threads call that when they end, so from now on this library cannot be unloaded.
    HMODULE library = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       reinterpret_cast<const wchar_t*>(release), &library);
    return FlsAlloc(release);
  });
  char* copy = slot != FLS_OUT_OF_INDEXES ? _strdup(text) : nullptr;
  if (copy == nullptr) return nullptr;
  void* earlier = FlsGetValue(slot);
  const bool is_kept = FlsSetValue(slot, copy);
  std::free(is_kept ? earlier : copy);
  return is_kept ? copy : nullptr;
}

}  // namespace keel::platform
