// The parsers of the keel program, each given bytes that may be anything.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/tools/common/text.h"
#include "src/tools/eval/data/coco_file.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/eval/results.h"
#include "src/tools/io/formats/npz.h"
#include "src/tools/io/formats/zip.h"
#include "src/tools/io/npy.h"
#include "src/tools/io/numbers.h"
#include "src/tools/report/profile/findings.h"
#include "src/tools/report/profile/groups.h"
#include "src/tools/report/profile/output.h"
#include "src/tools/report/profile/saved.h"
#include "src/tools/session/label_file.h"
#include "src/tools/session/metadata.h"
#include "src/tools/session/yolo_description.h"
#include "tests/fuzz/driver/target.h"

namespace keel::fuzz {
namespace {

void check_array(const tools::Array& array) {
  const TensorView view = array.view();
  expect(view.bytes().size() == tools::byte_size(array.type(), array.shape()),
         "an array has the bytes that its shape calls for");
  if (tools::is_numeric(array.type())) tools::stored_values(view);
}

void read_npy(std::string_view bytes) {
  const tools::Array array = tools::decode_npy(bytes, KEEL_BFLOAT16);
  check_array(array);
  const std::string saved = tools::encode_npy(array.view());
  const auto survives = [&] {
    expect(tools::encode_npy(tools::decode_npy(saved, KEEL_BFLOAT16).view()) == saved,
           "an array that is saved and read again is the same");
  };
  expect(accepts(survives), "an array that is saved can be read");
}

void read_npz(std::string_view bytes) {
  tools::Npz archive(write_bytes(scratch_folder() + "/arrays.npz", bytes));
  archive.find("x", "input", 0);
  for (const std::string& name : archive.names()) check_array(archive.read(name, KEEL_BFLOAT16));
}

// A whole model: the metadata is in one of its buffers, and the files that it names follow it.
void read_metadata(std::string_view bytes) {
  const Model model = Model::from_buffer(std::as_bytes(std::span(bytes)));
  const Runner runner(model, {.threads = 1, .memory_limit = 1 << 20});
  tools::Observer observer;
  tools::input_metadata(model, runner, observer);
  for (const tools::TensorMetadata& output : tools::output_metadata(model, runner, observer)) {
    const std::string& file = output.axis_labels;
    if (file.empty()) continue;
    tools::Zip bundle(write_bytes(scratch_folder() + "/model.tflite", bytes));
    tools::lines_of(bundle.read(file, 1 << 20));
  }
}

void read_list(std::string_view bytes) {
  static const tools::Labels kLabels({"cat", "n01440764 tench, Tinca tinca", "", "Cat", "dog"});
  tools::visit_list(write_bytes(scratch_folder() + "/list.csv", bytes),
                    tools::Task::kClassification, kLabels, [](const tools::Sample& sample) {
                      expect(!sample.name.empty(), "a sample has a file");
                      expect(sample.label.value_or(0) < kLabels.size(), "a label is a class");
                      return true;
                    });
}

void read_labels(std::string_view bytes) {
  const std::vector<std::string> lines = tools::lines_of(bytes);
  tools::Observer observer;
  const auto fits = [&](size_t classes, std::optional<int64_t> offset) {
    return accepts([&] {
      const tools::Labels labels(tools::parse_labels(lines, classes, offset, observer));
      expect(labels.size() == classes, "each class has a label");
      if (!lines.empty()) accepts([&] { labels.find(lines.back()); });
    });
  };
  accepts([&] {
    const size_t classes = tools::parse_open_labels(lines, std::nullopt, true, observer).size();
    expect(classes > 0 && classes <= tools::kMostClasses, "there are classes, within the limit");
  });
  fits(3, -1);
  fits(lines.size() + 1, 1);
  fits(lines.size() + 1, std::nullopt);
  const bool fits_after_title = fits(std::max<size_t>(lines.size(), 2) - 1, std::nullopt);
  if (!fits(lines.size(), std::nullopt) && !fits_after_title) {
    throw Error(KEEL_INVALID_ARGUMENT, "the labels fit no number of classes");
  }
}

void check_annotation(const tools::Annotation& object, size_t keypoint_count) {
  const tools::Box& box = object.box;
  expect(box.width >= 0 && box.height >= 0, "a box has no negative side");
  expect(std::isfinite(box.x + box.y + box.width + box.height + object.area), "a box is finite");
  expect(object.keypoints.size() == keypoint_count, "an object has the model's keypoints");
}

// As boxes, and as poses of two keypoints.
template <typename Read>
void read_as_both_tasks(Read read) {
  if (!accepts([&] { read(2); })) return read(0);
  accepts([&] { read(0); });
}

void read_annotations(std::string_view bytes) {
  tools::Observer observer;
  read_as_both_tasks([&](size_t keypoint_count) {
    const tools::CocoFile file = tools::parse_coco(bytes, keypoint_count, observer);
    for (const auto& [id, image] : file.images) {
      expect(!image.file.empty(), "an image has a file");
      for (const tools::Annotation& object : image.annotations.objects) {
        expect(!file.categories.at(object.label).name.empty(), "an object has a category");
        check_annotation(object, keypoint_count);
      }
    }
  });
}

void read_yolo_labels(std::string_view bytes) {
  read_as_both_tasks([&](size_t keypoint_count) {
    for (const tools::Annotation& object : tools::parse_yolo_labels(bytes, keypoint_count)) {
      expect(object.label < tools::kMostClasses, "a class is within the limit");
      check_annotation(object, keypoint_count);
    }
  });
}

void read_yolo_names(std::string_view bytes) {
  const std::vector<std::string> names = tools::yolo_values(bytes, "names");
  expect(names.size() <= tools::kMostClasses, "the names are within the limit");
  if (names.empty()) throw Error(KEEL_INVALID_ARGUMENT, "there are no names");
}

void read_evaluation(std::string_view bytes) {
  tools::to_text(tools::parse_evaluation(bytes), /*rows=*/10);
}

void read_profile(std::string_view bytes) {
  tools::ProfileReport report = tools::parse_profile(bytes);
  tools::add_groups(report, 0);
  tools::add_findings(report, std::nullopt);
  tools::to_csv(report);
  const std::string text = tools::to_text(report, tools::kDefaultProfileRows);
  expect(tools::printable_lines(text) == text, "a terminal obeys nothing in a report");
  expect(accepts([&] { tools::Json::parse(tools::to_node_data(report)); }), "node data is JSON");
  expect(accepts([&] { tools::parse_profile(tools::to_json(report).dump()); }),
         "a report is a saved profile");
}

}  // namespace

std::span<const Target> targets() {
  static constexpr Target kTargets[] = {
      {"npy", read_npy},
      {"npz", read_npz},
      {"metadata", read_metadata},
      {"list", read_list},
      {"labels", read_labels},
      {"annotations", read_annotations},
      {"yolo-labels", read_yolo_labels},
      {"yolo-names", read_yolo_names},
      {"evaluation", read_evaluation},
      {"profile", read_profile},
  };
  return kTargets;
}

}  // namespace keel::fuzz
