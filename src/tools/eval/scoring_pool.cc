#include "src/tools/eval/scoring_pool.h"

namespace keel::tools {

ScoringPool::ScoringPool(std::vector<Session>& sessions, const Scorer& scorer,
                         std::function<void(const ScoredSample&)> deliver)
    : scorer_(scorer), deliver_(std::move(deliver)) {
  try {
    for (Session& session : sessions) threads_.emplace_back([this, &session] { work(session); });
  } catch (...) {
    stop();
    throw;
  }
}

ScoringPool::~ScoringPool() { stop(); }

void ScoringPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ScoringPool::submit(int64_t position, Sample sample) {
  constexpr size_t kJobsAWorker = 4;
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back({position, std::move(sample)});
  }
  changed_.notify_all();
  deliver_until(kJobsAWorker * threads_.size());
}

ScoringPool::ScoringJob* ScoringPool::take_job() {
  std::unique_lock lock(mutex_);
  for (; !is_stopping_; changed_.wait(lock)) {
    for (ScoringJob& job : jobs_) {
      if (job.is_taken) continue;
      job.is_taken = true;
      return &job;
    }
  }
  return nullptr;
}

void ScoringPool::work(Session& session) {
  while (ScoringJob* job = take_job()) {
    try {
      job->scored = scorer_.score(session, job->position, job->sample);
    } catch (...) {
      job->failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    job->is_done = true;
    changed_.notify_all();
  }
}

void ScoringPool::deliver_until(size_t jobs_left) {
  std::unique_lock lock(mutex_);
  while (jobs_.size() > jobs_left) {
    changed_.wait(lock, [&] { return jobs_.front().is_done; });
    const ScoringJob job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    if (job.failure) std::rethrow_exception(job.failure);
    deliver_(job.scored);
    lock.lock();
  }
}

}  // namespace keel::tools
