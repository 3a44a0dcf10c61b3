#include "src/fallback/driver.h"

#include <cfenv>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "base/trace.h"
#include "src/fallback/cause.h"
#include "src/fallback/marker.h"
#include "src/fallback/outcome.h"

namespace keel::core {
namespace {

constexpr std::chrono::seconds kReleaseTimeout{2};

keel_failure failure_of(keel_status status, keel_failure otherwise) {
  if (status == KEEL_OUT_OF_MEMORY) return KEEL_FAILURE_OUT_OF_MEMORY;
  return status == KEEL_DEADLINE_EXCEEDED ? KEEL_FAILURE_TIMEOUT : otherwise;
}

}  // namespace

struct Driver::Channel {
  void serve() {
    Marker::count_exit_as_crash_on_this_thread();
    std::fesetenv(FE_DFL_ENV);  // Not the kernels' mode, which this thread inherits.
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return task != nullptr || is_closed; });
      if (is_closed) break;
      lock.unlock();
      std::exception_ptr thrown;
      try {
        task();
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      error = std::move(thrown);
      task = nullptr;
      changed.notify_all();
    }
    lock.unlock();
    if (accelerator.release != nullptr) accelerator.release(accelerator.user_data);
    lock.lock();
    is_released = true;
    changed.notify_all();
  }

  keel_accelerator accelerator{};
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> task;  // Set until it is done.
  std::exception_ptr error;
  bool is_closed = false;
  bool is_released = false;
};

Driver::Driver(const keel_accelerator& accelerator) : channel_(std::make_shared<Channel>()) {
  channel_->accelerator = accelerator;
  thread_ = std::thread([channel = channel_] { channel->serve(); });
}

Driver::~Driver() {
  close();
  std::unique_lock lock(channel_->mutex);
  if (channel_->task == nullptr) {
    channel_->changed.wait_for(lock, kReleaseTimeout, [&] { return channel_->is_released; });
  }
  channel_->is_released ? thread_.join() : thread_.detach();
}

void Driver::close() {
  const std::scoped_lock lock(channel_->mutex);
  channel_->is_closed = true;
  channel_->changed.notify_all();
}

void Driver::disown() {
  const std::scoped_lock lock(channel_->mutex);
  channel_->accelerator.release = nullptr;
}

void Driver::compile(const Deadline& deadline) {
  call("compile", KEEL_FAILURE_COMPILE_ERROR, deadline,
       [](const keel_accelerator& app) { return app.compile(app.user_data); });
}

Driver::Answer Driver::run(std::shared_ptr<const Tensors> inputs, size_t output_count,
                           const Deadline& deadline) {
  const auto result = std::make_shared<Answer>();
  call("run", KEEL_FAILURE_RUN_ERROR, deadline,
       [inputs = std::move(inputs), output_count, result](const keel_accelerator& app) {
         std::vector<keel_tensor> outputs(output_count);
         const uint64_t start = monotonic_nanoseconds();
         const keel_status status = app.run(app.user_data, inputs->views().data(),
                                            inputs->views().size(), outputs.data(), output_count);
         if (status == KEEL_OK) result->outputs = copy_outputs(outputs);
         result->nanoseconds = monotonic_nanoseconds() - start;
         return status;
       });
  return std::move(*result);
}

void Driver::reset(const Deadline& deadline) {
  call("reset", KEEL_FAILURE_RUN_ERROR, deadline,
       [](const keel_accelerator& app) { return app.reset(app.user_data); });
}

void Driver::call(const char* name, keel_failure failure, const Deadline& deadline, Job job) {
  std::unique_lock lock(channel_->mutex);
  channel_->task = [&app = channel_->accelerator, name, failure, job = std::move(job)] {
    const keel_status status = job(app);
    if (status == KEEL_OK) return;
    const char* text = app.log != nullptr ? app.log(app.user_data) : nullptr;
    const std::string_view log = text != nullptr ? text : "";
    const std::string symptom = concat(name, " reported: ", status_in_words(status));
    throw Rejection(failure_of(status, failure), lead_with(cause_of_failure(log), symptom),
                    last_lines(log));
  };
  channel_->changed.notify_all();
  while (!channel_->changed.wait_for(lock, kPollInterval, [&] { return !channel_->task; })) {
    if (deadline.has_passed()) {
      throw Rejection(KEEL_FAILURE_TIMEOUT,
                      concat(name, " did not return in ", deadline.seconds(), " s"));
    }
  }
  try {
    if (channel_->error) std::rethrow_exception(std::exchange(channel_->error, nullptr));
  } catch (const Rejection&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Rejection(KEEL_FAILURE_OUT_OF_MEMORY, concat(name, " ran out of memory"));
  } catch (const std::exception& error) {
    throw Rejection(failure,
                    lead_with(cause_of_failure(error.what()), concat(name, " threw an exception")),
                    last_lines(error.what()));
  } catch (...) {
    throw Rejection(failure, concat(name, " threw an exception"));
  }
}

}  // namespace keel::core
