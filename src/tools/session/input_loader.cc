#include "src/tools/session/input_loader.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/npy.h"
#include "src/tools/session/seeded_input.h"

namespace keel::tools {
namespace {

std::string list_inputs(const Runner& runner) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < runner.input_count(); ++i) {
    inputs.push_back(fmt::format("'{}' {}", printable(runner.input_info(i).name),
                                 describe_tensor(runner.input(i))));
  }
  return inputs.empty() ? "no input" : join(inputs, ", ");
}

size_t find_input(const Runner& runner, const std::string& name,
                  const std::vector<std::string>& aliases) {
  try {
    return runner.find_input(name);
  } catch (const Error&) {
    const size_t alias = std::find(aliases.begin(), aliases.end(), name) - aliases.begin();
    if (alias == aliases.size() || aliases.size() != runner.input_count()) throw;
    return alias;
  }
}

// For each input its value, or null. Messages call the list `title`.
template <typename Value>
std::vector<const Value*> assign_to_inputs(const Runner& runner,
                                           const std::vector<ForInput<Value>>& given,
                                           const std::vector<std::string>& aliases,
                                           std::string_view title) {
  std::vector<const Value*> assigned(runner.input_count());
  for (const ForInput<Value>& each : given) {
    if (!each.name) continue;
    auto& slot = assigned[about(title, [&] { return find_input(runner, *each.name, aliases); })];
    if (slot != nullptr) reject("{} names the input '{}' twice", title, *each.name);
    slot = &each.value;
  }
  auto next = assigned.begin();
  for (const ForInput<Value>& each : given) {
    if (each.name) continue;
    next = std::find(next, assigned.end(), nullptr);
    if (next == assigned.end())
      reject("{} is given too often: the model takes {}", title, list_inputs(runner));
    *next = &each.value;
  }
  return assigned;
}

bool is_raw(std::string_view path) {
  return extension_of(path) == ".bin" || extension_of(path) == ".raw";
}

Array in_input_type(Array array, const InputTarget& target, bool may_convert) {
  const keel_tensor_info& info = target.info;
  if (array.type() == info.type) return array;
  // NumPy has no type under 8 bits, so those always come wider.
  if (keel_type_bits(info.type) < 8 && is_integer(info.type) && is_integer(array.type())) {
    return from_stored_values(info.type, array.shape(), stored_values(array.view()));
  }
  const bool can_convert = is_numeric(array.type()) && is_numeric(info.type);
  if (!may_convert || !can_convert) {
    reject("it holds {}, but the input '{}' takes {}{}", keel_type_name(array.type()),
           printable(info.name), keel_type_name(info.type),
           can_convert ? "; --convert converts it" : "");
  }
  const bool quantizes = is_quantized(info) && !is_integer(array.type());
  target.log.add(info.name, fmt::format("{} from {} to {}", quantizes ? "quantized" : "converted",
                                        keel_type_name(array.type()), keel_type_name(info.type)));
  const std::vector<double> values = stored_values(array.view());
  const auto is_rounded = [](double value) { return std::abs(value) >= 0x1p53; };
  if (is_integer(array.type()) && is_integer(info.type) &&
      std::ranges::any_of(values, is_rounded)) {
    reject("--convert takes only integers below 2^53; save the array as {}",
           keel_type_name(info.type));
  }
  return quantizes ? from_real_values(info, array.shape(), values)
                   : from_stored_values(info.type, array.shape(), values);
}

}  // namespace

void resize_inputs(Runner& runner, const InputOptions& options) {
  const auto shapes = assign_to_inputs(runner, options.shapes, options.aliases, "--shape");
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i] != nullptr) runner.resize_input(i, *shapes[i]);
  }
}

bool has_input_extension(std::string_view path) {
  constexpr std::string_view kKnown[] = {".npy", ".npz", ".jpg", ".jpeg", ".png",
                                         ".bmp", ".wav", ".bin", ".raw"};
  return std::count(std::begin(kKnown), std::end(kKnown), extension_of(path)) > 0;
}

InputLoader::InputLoader(Session& session, const InputOptions& options, bool takes_samples)
    : media_(options.media),
      may_convert_(options.may_convert),
      log_(std::make_unique<PreprocessingLog>(session.observer())) {
  Runner& runner = session.runner();
  fixed_.arrays.resize(runner.input_count());
  resize_inputs(runner, options);
  const auto files = assign_to_inputs(runner, options.files, options.aliases, "--input");
  const auto ranges = assign_to_inputs(runner, options.ranges, options.aliases, "--range");
  const auto shapes = assign_to_inputs(runner, options.shapes, options.aliases, "--shape");
  const auto metadata = input_metadata(session.model(), runner, session.observer());
  std::map<std::string, std::vector<size_t>> inputs_of_file;
  std::set<size_t> open;
  for (size_t i = 0; i < files.size(); ++i) {
    targets_.push_back({.info = runner.input_info(i),
                        .shape = shape_of(runner.input(i)),
                        .is_shape_chosen = shapes[i] != nullptr,
                        .metadata = metadata[i],
                        .log = *log_});
    if (files[i] != nullptr) inputs_of_file[*files[i]].push_back(i);
    if (files[i] == nullptr) open.insert(i);
  }
  if (takes_samples) {
    if (open.empty()) reject("no input of the model is left for the data");
    sample_input_ = open.extract(open.begin()).value();
  }
  // Of two archives that could serve an input, that of the earlier input does.
  for (size_t i = 0; i < files.size(); ++i) {
    if (i == sample_input_) open_to_sample_ = open;
    if (files[i] == nullptr || fixed_.arrays[i]) continue;
    read(*files[i], inputs_of_file[*files[i]], open, fixed_);
    std::erase_if(open, [&](size_t each) { return fixed_.arrays[each].has_value(); });
  }
  if (!options.seed) return;
  for (const size_t i : open) {
    fixed_.arrays[i] =
        seeded_input(targets_[i].info, targets_[i].shape, *options.seed << 32 | i, ranges[i]);
  }
}

std::vector<Array> InputLoader::take_inputs() && {
  std::vector<Array> inputs;
  for (std::optional<Array>& array : fixed_.arrays) {
    if (!array) reject_missing(inputs.size());
    inputs.push_back(std::move(*array));
  }
  return inputs;
}

std::optional<SourcePicture> InputLoader::set_sample(Runner& runner,
                                                     const std::string& path) const {
  LoadedInputs own;
  own.arrays.resize(targets_.size());
  read(path, {sample_input_}, open_to_sample_, own);
  for (size_t i = 0; i < targets_.size(); ++i) {
    const std::optional<Array>& array = own.arrays[i] ? own.arrays[i] : fixed_.arrays[i];
    if (!array) reject_missing(i);
    runner.set_input(i, array->view());
  }
  return std::move(own.picture);
}

void InputLoader::reject_missing(size_t index) const {
  const InputTarget& target = targets_[index];
  reject("the input '{}' {} is not set: give --input FILE, or --seed N for random values",
         printable(target.info.name), describe_tensor(target.info.type, target.shape));
}

void InputLoader::read(const std::string& path, const std::vector<size_t>& named,
                       const std::set<size_t>& open, LoadedInputs& loaded) const {
  ArchiveOrBytes file =
      is_raw(path) ? ArchiveOrBytes{.bytes = read_file(path)} : open_archive_or_read(path);
  std::vector<size_t> served = named;
  if (file.archive && extension_of(path) == ".npz") {
    for (const size_t i : open) {
      if (file.archive->find(targets_[i].info.name, "input", i)) served.push_back(i);
    }
  }
  about(path, [&] {
    for (const size_t i : served) {
      Array array = file.archive ? read_archive(i, *file.archive)
                                 : decode(i, path, file.bytes, loaded.picture);
      loaded.arrays[i] = in_input_type(std::move(array), targets_[i], may_convert_);
    }
  });
}

Array InputLoader::decode(size_t index, const std::string& path, std::string_view bytes,
                          std::optional<SourcePicture>& picture) const {
  const InputTarget& target = targets_[index];
  if (is_raw(path)) return {target.info.type, target.shape, bytes};
  if (is_npy(bytes)) return decode_npy(bytes, target.info.type);
  if (is_image(bytes)) {
    PictureInput input = image_input(bytes, target, media_);
    if (!picture) picture = {input.placement, std::string(bytes)};
    return std::move(input.array);
  }
  if (is_wav(bytes)) return audio_input(decode_wav(std::string(bytes)), target, media_);
  if (bytes.empty()) reject("the file is empty");
  if (has_input_extension(path))
    reject("the file is damaged, or is not really {}", extension_of(path));
  return about("it is no .npy, .npz, JPEG, PNG, BMP or WAV, and does not fit as raw bytes",
               [&] { return Array(target.info.type, target.shape, bytes); });
}

Array InputLoader::read_archive(size_t index, Npz& archive) const {
  const keel_tensor_info& info = targets_[index].info;
  if (const auto name = archive.find(info.name, "input", index))
    return archive.read(*name, info.type);
  const std::vector<std::string> names = archive.names();
  const auto is_claimed = [&](const InputTarget& other) { return names[0] == other.info.name; };
  if (names.size() > 1 || std::any_of(targets_.begin(), targets_.end(), is_claimed)) {
    reject("no array is called '{}', input_{} or arr_{}; there are: {}", printable(info.name),
           index, index, printable(join(names, ", ")));
  }
  return archive.read(names[0], info.type);
}

std::vector<Array> load_inputs(Session& session, const InputOptions& options) {
  return InputLoader(session, options, /*takes_samples=*/false).take_inputs();
}

void set_inputs(Runner& runner, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) runner.set_input(i, inputs[i].view());
}

}  // namespace keel::tools
