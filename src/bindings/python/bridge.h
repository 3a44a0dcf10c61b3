// What the parts of keel._native share. That module is a thin layer of plain values over the C ABI;
// the package in keel/ makes arrays and records of them.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "keel/keel.hpp"
#include "src/bindings/python/gil.h"

namespace keel::python {

namespace nb = nanobind;

// Names in a model need not be UTF-8. Other bytes become lone surrogates, as in file names.
nb::str to_text(const char* text);
nb::tuple to_python(keel_id id);
keel_id to_id(nb::handle pair);
std::vector<int64_t> to_shape(nb::handle sizes);

template <typename T, typename Convert>
nb::tuple to_tuple(const T* items, size_t count, Convert convert) {
  nb::list list;
  for (size_t i = 0; i < count; ++i) list.append(convert(items[i]));
  return nb::tuple(list);
}
template <typename T>
nb::tuple to_tuple(const T* items, size_t count) {
  return to_tuple(items, count, [](T item) { return item; });
}

// A read-only view of memory that the caller must copy before its owner changes.
nb::object borrow_memory(const void* data, size_t bytes);

// (type, shape, data), where the data is borrowed memory, a tuple of bytes for strings, or None.
nb::tuple to_python(const keel_tensor& tensor);
nb::dict to_python(const keel_tensor_info& info);

// The memory of a contiguous Python object, which stays in place while this lives.
class BufferView {
 public:
  explicit BufferView(nb::handle object, bool writable = false);
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&view_); }

  void* data() const { return view_.buf; }
  size_t size() const { return static_cast<size_t>(view_.len); }

 private:
  Py_buffer view_{};
};

// The reverse of to_python: a tensor over the memory of a (type, shape, data) tuple.
class TensorArgument {
 public:
  explicit TensorArgument(const nb::tuple& tensor);

  const keel_tensor& get() const { return tensor_; }

 private:
  std::vector<int64_t> shape_;
  std::vector<keel_string> strings_;
  keel_tensor tensor_{};
};

// Keeps the exception of a callback, which must not cross the C ABI, until Keel has returned.
void defer(nb::python_error error);

// Raises this thread's deferred exception, or the subclass of keel.Error for the status.
void register_errors();

void bind_generator(nb::module_& module);
void bind_guard(nb::module_& module);
void bind_model(nb::module_& module);
void bind_runner(nb::module_& module);
nb::dict to_python(const Profile& profile);

}  // namespace keel::python
