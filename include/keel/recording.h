/* Gathers the profiles of many runs, and saves them with a description of the device. On any other
 * machine, `keel report` turns that file into tables, findings and a page, without the model. The
 * conventions of keel.h apply. */
#ifndef KEEL_RECORDING_H_
#define KEEL_RECORDING_H_

#include "keel/keel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time uses a recording. It keeps its model alive. Its memory stops growing after
 * 1,000 runs, from which on medians and percentiles are those of a random sample. */
typedef struct keel_recording keel_recording;

/* Words for the report's title. Each may be NULL. */
typedef struct keel_recording_options {
  size_t struct_size;
  const char* model_name;
  const char* device_name; /* Such as "Pixel 8". Keel adds the CPU and the operating system. */
  const char* settings;    /* Whatever else tells this recording from others. */
} keel_recording_options;

KEEL_API keel_status keel_recording_create(const keel_model* model,
                                           const keel_recording_options* options,
                                           keel_recording** recording);
KEEL_API void keel_recording_release(keel_recording* recording);

/* Adds the runner's latest run, which must have had `profile` set. All runs must be of one
 * signature of the recording's model, with the same number of threads and the same precision. Call
 * it while the inputs are as the run saw them: it reads them to learn how much of each is padding.
 */
KEEL_API keel_status keel_recording_add(keel_recording* recording, keel_runner* runner);
KEEL_API size_t keel_recording_run_count(const keel_recording* recording);

/* The profile as JSON, in ASCII and followed by a zero. It is valid until this is next called, or
 * the recording is released. Fails if no run has been added. */
KEEL_API keel_status keel_recording_json(keel_recording* recording, keel_string* json);
/* Writes the same to a file, which has its old content or all of the new whatever happens. */
KEEL_API keel_status keel_recording_save(const keel_recording* recording, const char* path);

#ifdef __cplusplus
}
#endif

#endif /* KEEL_RECORDING_H_ */
