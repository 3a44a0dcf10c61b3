#include "src/cli/commands/commands.h"
#include "src/tools/check/prediction.h"
#include "src/tools/io/files.h"

namespace keel::cli {
namespace {

#define KEEL_MATRIX_SOURCE "https://github.com/john-rocky/edge-compat/tree/main/data/matrix"

ExitStatus check_model(const Arguments& arguments) {
  if (!arguments.has("--matrix")) {
    reject(
        "--matrix is required. Keel ships none; the edge-compat project publishes one for each "
        "backend and version of LiteRT at " KEEL_MATRIX_SOURCE);
  }
  const std::string& path = arguments.required("--matrix");
  const Model model = open_model(session_options(arguments), /*allow_unavailable_operators=*/true);
  const std::string text = read_file(path);
  const CompatibilityMatrix matrix = about(path, [&] { return parse_matrix(text); });
  const Prediction prediction = predict(model, matrix);
  print(arguments.flag("--json") ? to_json(matrix, prediction).indented()
                                 : to_text(matrix, prediction));
  return kSuccess;
}

}  // namespace

Command check_command() {
  return {"check",
          "Predict, without a GPU, which operators an accelerator refuses or gets wrong",
          "  keel check model.tflite --matrix webgpu.json",
          {{"Options",
            {kModelArgument,
             {"--matrix", "FILE", "A compatibility matrix, as published at " KEEL_MATRIX_SOURCE},
             kSectionOption,
             kJsonOption}}},
          check_model};
}

}  // namespace keel::cli
