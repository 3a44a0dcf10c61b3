#include <algorithm>
#include <array>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/tasks/answer.h"
#include "src/tools/tasks/entities.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

Json describe_class(size_t index, const Labels& labels) {
  return Json::object({{"index", index}, {"label", labels.name(index)}});
}

Json describe_top_classes(const std::vector<double>& scores, const Labels& labels) {
  constexpr size_t kListed = 5;
  return Json::array(top_classes(scores, kListed), [&](size_t index) {
    return std::move(describe_class(index, labels).set("score", scores[index]));
  });
}

Json describe_areas(const ClassMap& mask, const Labels& labels) {
  return Json::array(class_areas(mask), [&](const auto& area) {
    return std::move(describe_class(area.first, labels)
                         .set("pixels", area.second)
                         .set("share", static_cast<double>(area.second) / mask.classes.size()));
  });
}

void add_tokens(const std::vector<TokenClass>& tokens, const Labels& labels, Json& object) {
  object.set("tokens", Json::array(tokens, [&](const TokenClass& each) {
               return std::move(describe_class(each.label, labels)
                                    .set("position", each.position)
                                    .set("score", each.score));
             }));
  if (!has_entity_tags(labels)) return;
  object.set(
      "entities", Json::array(find_entities(tokens, labels), [](const Entity& each) {
        return Json::object({{"type", each.type}, {"first", each.first}, {"last", each.last}});
      }));
}

int64_t read_within(JsonView value, int64_t least, int64_t most) {
  const int64_t number = value.integer();
  if (number < least || number > most) reject("{} is not from {} to {}", number, least, most);
  return number;
}

}  // namespace

void add_to_json(const Answer& answer, const Labels& labels, Json& object) {
  if (answer.width > 0) {
    object.set("picture", Json::object({{"width", answer.width}, {"height", answer.height}}));
  }
  if (finds_objects(answer.task)) {
    object.set("detections", Json::array(answer.objects, [&](const Detection& each) {
                 return to_json(each, labels.name(each.label));
               }));
  }
  if (answer.task == Task::kClassification && answer.values.size() == labels.size()) {
    object.set("classes", describe_top_classes(answer.values, labels));
  }
  if (answer.task == Task::kSegmentation)
    object.set("segments", describe_areas(answer.mask, labels));
  if (answer.task == Task::kTokenClassification) add_tokens(answer.tokens, labels, object);
  if (answer.task == Task::kEmbedding) object.set("embedding", Json::array(answer.values));
}

Json to_json(const Detection& object, const std::string& label) {
  const Box& box = object.box;
  Json described =
      Json::object({{"index", object.label},
                    {"label", label},
                    {"score", object.score},
                    {"bbox", Json::array(std::array{box.x, box.y, box.width, box.height})}});
  if (object.keypoints.empty()) return described;
  const Skeleton skeleton = skeleton_of(object.keypoints.size());
  size_t index = 0;
  described.set("keypoints", Json::array(object.keypoints, [&](const Keypoint& each) {
                  return Json::object({{"name", skeleton.name(index++)},
                                       {"x", each.x},
                                       {"y", each.y},
                                       {"score", each.score}});
                }));
  return described;
}

Detection read_detection(JsonView stored) {
  const std::vector<JsonView> box = stored["bbox"].items();
  if (box.size() != 4) reject("a box has {} numbers", box.size());
  Detection object{static_cast<size_t>(read_within(stored["index"], 0, INT32_MAX)),
                   stored["score"].number(),
                   {box[0].number(), box[1].number(), box[2].number(), box[3].number()}};
  if (!stored.has("keypoints")) return object;
  for (const JsonView each : stored["keypoints"].items()) {
    object.keypoints.push_back({each["x"].number(), each["y"].number(), each["score"].number()});
  }
  return object;
}

Json to_json(const ClassMap& map) {
  Json runs = Json::array();
  for (auto run = map.classes.begin(); run != map.classes.end();) {
    const auto end = std::find_if(run, map.classes.end(), [&](auto each) { return each != *run; });
    runs.push(*run == ClassMap::kNone ? -1 : *run);
    runs.push(end - run);
    run = end;
  }
  return Json::object({{"width", map.width}, {"height", map.height}, {"runs", std::move(runs)}});
}

ClassMap read_class_map(JsonView stored, int longest_side) {
  ClassMap map{static_cast<int>(read_within(stored["width"], 1, longest_side)),
               static_cast<int>(read_within(stored["height"], 1, longest_side))};
  int64_t missing = int64_t{map.width} * map.height;
  const std::vector<JsonView> runs = stored["runs"].items();
  for (size_t i = 0; i + 1 < runs.size(); i += 2) {
    const int64_t length = read_within(runs[i + 1], 1, missing);
    map.classes.insert(map.classes.end(), length,
                       static_cast<uint16_t>(read_within(runs[i], -1, ClassMap::kNone - 1)));
    missing -= length;
  }
  if (missing > 0) reject("a mask lacks {} pixels", missing);
  return map;
}

}  // namespace keel::tools
