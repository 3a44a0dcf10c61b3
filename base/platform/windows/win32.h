// What the files of this folder share of Windows's API.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <array>
#include <memory>
#include <string>

namespace keel::platform {

struct HandleCloser {
  // The error of whatever made the caller give up must still be there afterwards.
  void operator()(HANDLE handle) const {
    const DWORD error = GetLastError();
    CloseHandle(handle);
    SetLastError(error);
  }
};
using OwnedHandle = std::unique_ptr<void, HandleCloser>;

// A path in UTF-16, made with no allocation. One that is too long, or is not UTF-8, becomes empty,
// which names no file.
class WidePath {
 public:
  explicit WidePath(const std::string& path) {
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.c_str(), -1, units_.data(),
                            static_cast<int>(units_.size())) == 0) {
      units_[0] = L'\0';
    }
  }
  const wchar_t* c_str() const { return units_.data(); }

 private:
  std::array<wchar_t, 4096> units_;
};

}  // namespace keel::platform
