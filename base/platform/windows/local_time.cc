#include "base/platform/local_time.h"

#include <ctime>

namespace keel::platform {

std::string local_time_text(int64_t seconds_since_epoch) {
  const auto seconds = static_cast<std::time_t>(seconds_since_epoch);
  std::tm parts{};
  if (seconds < 0 || localtime_s(&parts, &seconds) != 0) return "";
  std::string text(32, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &parts));
  return text;
}

}  // namespace keel::platform
