// Giving up the GIL and taking it back, in a way that lets the interpreter exit beside daemon
// threads. Python ends such a thread when it asks for the GIL, by unwinding its stack. That would
// abort at the first noexcept function, and release Python objects without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <optional>
#include <thread>

namespace keel::python {

// Calls `function`, which may run Python code or take the GIL. If Python ends the thread in there,
// the thread sleeps until the process is gone.
template <typename Function>
auto sleep_if_ended(Function function) {
  struct Sentinel {
    bool has_returned = false;
    int exceptions = std::uncaught_exceptions();

    ~Sentinel() {
      if (has_returned || std::uncaught_exceptions() != exceptions) return;
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sentinel;
  auto result = function();
  sentinel.has_returned = true;
  return result;
}

// Gives up the GIL for a scope.
class WithoutGil {
 public:
  WithoutGil() { thread_state = PyEval_SaveThread(); }
  ~WithoutGil() { take_back(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  friend class CallbackScope;
  friend class WithGil;

  // Unlike PyGILState_Ensure, this is safe even when the interpreter is gone.
  static void take_back() {
    sleep_if_ended([] {
      PyEval_RestoreThread(thread_state);
      return true;
    });
  }

  static inline thread_local PyThreadState* thread_state = nullptr;
};

// Holds the GIL on one of Keel's threads. Such a thread keeps its Python state from the first
// callback until `end`, so that the accelerator's thread-local data lasts.
class CallbackScope {
 public:
  CallbackScope() {
    // PyGILState_Ensure needs an interpreter. Without one, the process is about to end.
    while (Py_IsInitialized() == 0) std::this_thread::sleep_for(std::chrono::hours(1));
    sleep_if_ended([] {
      parked != nullptr ? PyEval_RestoreThread(parked) : static_cast<void>(PyGILState_Ensure());
      return true;
    });
    is_active = true;
  }
  ~CallbackScope() {
    is_active = false;
    parked = nullptr;
    if (is_last_) {
      WithoutGil::thread_state = nullptr;  // The callback may have called Keel.
      PyGILState_Release(PyGILState_UNLOCKED);
    } else {
      parked = PyEval_SaveThread();
    }
  }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;

  void end() { is_last_ = true; }

  static inline thread_local bool is_active = false;

 private:
  static inline thread_local PyThreadState* parked = nullptr;
  bool is_last_ = false;
};

// Holds the GIL during a callback, on a thread that called Keel WithoutGil or on one of Keel's own.
class WithGil {
 public:
  WithGil() {
    WithoutGil::thread_state != nullptr ? WithoutGil::take_back() : own_thread_.emplace().end();
  }
  ~WithGil() {
    if (has_python_caller()) PyEval_SaveThread();
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

  bool has_python_caller() const { return !own_thread_; }

 private:
  std::optional<CallbackScope> own_thread_;
};

}  // namespace keel::python
