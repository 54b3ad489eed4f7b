/* Takes the secrets out of the URLs that a build's data names, so that the index stores none. */
#ifndef NEEDLE_INDEX_BUILD_PUBLIC_DATA_H
#define NEEDLE_INDEX_BUILD_PUBLIC_DATA_H

#include "index/build/diff.h"

/* Replaces each item of the stored form of the data by its public form (store/url_secrets.h). */
needle_status needle__update_withhold_secrets(needle__update *update, needle__bytes *data, needle_error *err);

#endif
