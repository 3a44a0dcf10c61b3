#include "src/cli/commands/commands.h"
#include "src/cli/task_flags.h"
#include "src/tools/common/names.h"
#include "src/tools/io/files.h"
#include "src/tools/io/npy.h"
#include "src/tools/report/outputs.h"
#include "src/tools/tasks/decoder.h"
#include "src/tools/tasks/drawing.h"

namespace keel::cli {
namespace {

void print_outputs(std::vector<OutputReport> outputs, const Decoder& decoder, const Answer& answer,
                   const Arguments& arguments) {
  constexpr int64_t kClassesShown = 5;
  constexpr int64_t kRowsShown = 40;
  const Labels& labels = decoder.labels();
  const bool ranks_tokens =
      answer.task == Task::kTokenClassification && (labels.has_names() || arguments.has("--top"));
  if (answer.task == Task::kClassification || ranks_tokens) {
    OutputReport& scores = outputs[decoder.head().output];
    rank_classes(labels, arguments.integer("--top", kClassesShown, 1), kMostRowsOfScores, scores);
    if (scores.top.empty() && !ranks_tokens) {
      reject("a classification needs an output of scores, and {} is {}", scores.title,
             describe_tensor(scores.tensor));
    }
  }
  if (arguments.flag("--json")) {
    Json document = to_json(outputs);
    document.set("task", task_name(answer.task));
    add_to_json(answer, labels, document);
    return print(document.indented());
  }
  for (const OutputReport& output : outputs) print(to_text(output));
  print(to_text(answer, labels, arguments.integer("--top", kRowsShown, 1)));
}

void draw_answer(const SourcePicture& picture, const Decoder& decoder, const Answer& answer,
                 const std::string& path) {
  if (answer.task == Task::kUnknown) reject("there is nothing to draw while the task is unclear");
  if (answer.task == Task::kEmbedding || answer.task == Task::kTokenClassification) {
    reject("there is nothing to draw for the task {}", task_name(answer.task));
  }
  const Image drawn = draw(decode_image(picture.bytes, 3), answer, decoder.labels());
  write_file(path, encode_image(drawn, format_to_draw(path)));
}

ExitStatus run(const Arguments& arguments) {
  const SessionOptions options = session_options(arguments);
  const Model model = open_model(options);
  std::vector<keel_id> extras;
  for (const std::string& spelling : arguments.all("--tensor")) {
    extras.push_back(find_tensor(model, spelling, selected_subgraph(model, options)));
  }
  const bool draws = arguments.has("--draw");
  if (draws) format_to_draw(arguments.text("--draw"));
  TaskOptions task = task_options(arguments);
  task.expects_classes = arguments.has("--top");
  task.extra_output_count = extras.size();
  Session session(model, options, console(), extras);
  InputLoader loader(
      session,
      with_picture_convention(input_options(arguments, /*needs_seed_flag=*/true), session, task),
      /*takes_samples=*/false);
  const std::optional<SourcePicture> picture = loader.picture();
  if (draws && !picture) reject("--draw needs an input that is a JPEG, PNG or BMP");
  set_inputs(session.runner(), std::move(loader).take_inputs());
  const std::optional<std::string> folder = arguments.text_if_given("--output-dir");
  if (folder) make_folder(*folder);
  session.run();

  std::vector<OutputReport> outputs = collect_outputs(session, extras.size());
  for (const OutputReport& output : outputs) {
    if (folder) write_file(*folder + "/" + output.file_name, encode_npy(output.tensor));
  }
  const bool prints = !folder || arguments.flag("--json");
  if (!prints && !draws) return kSuccess;
  const Decoder decoder(session, task);
  if (decoder.task() != Task::kClassification) console().note(decoder.describe());
  const Answer answer =
      decoder.decode(session, picture ? std::optional(picture->placement) : std::nullopt);
  if (prints) print_outputs(std::move(outputs), decoder, answer, arguments);
  if (draws) draw_answer(*picture, decoder, answer, arguments.text("--draw"));
  return kSuccess;
}

}  // namespace

Command run_command() {
  return {"run",
          "Run a model once, and print, draw or save its outputs",
          "  keel run model.tflite --input cat.jpg\n"
          "  keel run detector.tflite --input cat.jpg --draw boxes.png\n"
          "  keel run model.tflite --input ids=ids.npy --input mask=mask.npy --output-dir out\n"
          "  keel run model.tflite --input x.npy --tensor block_3/Relu --tensor 17",
          {{"Options",
            {kModelArgument,
             {"--output-dir,-o", "DIR", "Write DIR/output_<i>.npy, and print no summary"},
             {"--tensor", "NAME|INDEX",
              "Also give this intermediate tensor. It is saved as\n"
              "DIR/tensor_<subgraph>_<index>.npy",
              true},
             {"--top", "N", "Print the N highest classes (default: 5) or objects (default: 40)"},
             {"--draw", "FILE", "Draw the answer on the input's picture, as .png, .jpg or .bmp"},
             kJsonOption}},
           input_flags(),
           media_flags(),
           task_flags(),
           runner_flags(),
           trace_flags()},
          run};
}

}  // namespace keel::cli
