/* Fetching spans of remote index objects into their mirrors. A caller first says which spans it wants, and
 * then runs the wave, which fetches all of them in one round trip. For a local object, wanting a span only
 * prefetches it into the processor's cache. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_WAVE_H
#define NEEDLE_INDEX_FORMAT_OBJECT_WAVE_H

#include "index/format/object_pages.h"

/* Spans that will be needed soon, so that remote ones come in one round trip. {0} is an empty wave. */
typedef struct {
    needle__buf chunks;
} needle__object_wave;

/* Adds a span to the wave. A span that is out of bounds is ignored, since needle__object_bytes() will
 * refuse it. */
void needle__object_wave_want(needle__object_wave *wave, const needle__object *object, uint64_t offset,
                              uint64_t size);

/* Fetches what is wanted, and leaves the wave empty, also on failure. */
needle_status needle__object_wave_run(needle__object_wave *wave, const needle__control *control,
                                      needle_error *err);

/* Runs the wave if `so_far` is NEEDLE_OK. Otherwise it only empties the wave, and returns `so_far`. */
static inline needle_status needle__object_wave_finish(needle__object_wave *wave, needle_status so_far,
                                                       const needle__control *control, needle_error *err)
{
    if (so_far == NEEDLE_OK)
        return needle__object_wave_run(wave, control, err);
    needle__buf_release(&wave->chunks);
    return so_far;
}

/* Fetches and checks the whole of a remote object. */
needle_status needle__object_wave_fetch_all(const needle__object *object, const needle__control *control,
                                            needle_error *err);

#endif
