/* Tells whether a bucket keeps the objects that are deleted from it, through versioning or soft deletion. */
#ifndef NEEDLE_STORE_BUCKET_H
#define NEEDLE_STORE_BUCKET_H

#include "store/store.h"

typedef enum {
    NEEDLE__SETTING_UNKNOWN,
    NEEDLE__SETTING_OFF,
    NEEDLE__SETTING_ENABLED,
    NEEDLE__SETTING_SUSPENDED /* it was enabled once, and what it kept then is still there */
} needle__bucket_setting;

typedef struct {
    bool has_soft_delete; /* the service offers soft deletion, as GCS and Azure do */
    needle__bucket_setting versioning;
    needle__bucket_setting soft_delete;
    uint64_t soft_delete_seconds;
    needle_error refusal; /* why a setting is unknown */
} needle__bucket_policy;

/* Asks the bucket of a remote URI for its policy. A setting that the bucket does not reveal stays
 * unknown, so the only failure is NEEDLE_ENOMEM. */
needle_status needle__bucket_policy_read(needle_store *store, const char *uri, needle__bucket_policy *out,
                                         const needle__control *control, needle_error *err);

/* Whether the store of an object throttles a writer that replaces it more than once a second. */
bool needle__bucket_limits_overwrites(const char *uri);

#endif
