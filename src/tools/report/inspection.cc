#include "src/tools/report/inspection.h"

#include <utility>

namespace keel::tools {

Inspection inspect(const SessionOptions& options, const InputOptions& inputs, Observer& observer) {
  Inspection inspection{options.model_path,
                        open_model(options, /*allow_unavailable_operators=*/true)};
  try {
    Session session(inspection.model, options, observer);
    resize_inputs(session.runner(), inputs);
    inspection.plan = session.runner().plan();
    inspection.memory = session.runner().memory();
    inspection.padding = session.runner().padding();
    inspection.padding_reason = std::exchange(inspection.padding.reason, nullptr);
  } catch (const Error& error) {
    if (error.status() == KEEL_INVALID_ARGUMENT) throw;
    inspection.plan_error = error;
  }
  return inspection;
}

}  // namespace keel::tools
