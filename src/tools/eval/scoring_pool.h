#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "src/tools/eval/scorer.h"

namespace keel::tools {

// Scores samples on one thread for each session. Results are delivered on the caller's
// thread and in the order of the samples, so a checkpoint is just a count. Only a few samples are
// ever in flight.
class ScoringPool {
 public:
  ScoringPool(std::vector<Session>& sessions, const Scorer& scorer,
              std::function<void(const ScoredSample&)> deliver);
  ~ScoringPool();
  ScoringPool(const ScoringPool&) = delete;
  ScoringPool& operator=(const ScoringPool&) = delete;

  // These throw what a worker threw.
  void submit(int64_t position, Sample sample);
  void finish() { deliver_until(0); }

 private:
  struct ScoringJob {
    int64_t position;
    Sample sample;
    bool is_taken = false;
    bool is_done = false;
    ScoredSample scored;
    std::exception_ptr failure;
  };

  void work(Session& session);
  ScoringJob* take_job();
  void deliver_until(size_t jobs_left);
  void stop();

  const Scorer& scorer_;
  std::function<void(const ScoredSample&)> deliver_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<ScoringJob> jobs_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace keel::tools
