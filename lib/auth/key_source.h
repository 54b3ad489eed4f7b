/* A key source is where a verifier's public keys come from: a text, or a file or URL that is read again as
 * its keys rotate. It starts no thread. A call that verifies a token reads the source when that is due, and
 * other calls go on with the keys at hand. */
#ifndef NEEDLE_AUTH_KEY_SOURCE_H
#define NEEDLE_AUTH_KEY_SOURCE_H

#include <needle/auth.h>

#include "auth/key_set.h"

typedef struct needle__key_source needle__key_source;

/* Exactly one of `text` and `location` is set. The source takes its store, hooks and interval from `opts`.
 * It fails if it has no usable key. The caller closes *out, also after a failure. */
needle_status needle__key_source_open(const char *text, const char *location, const needle_auth_options *opts,
                                      needle__key_source **out, needle_error *err);
void needle__key_source_close(needle__key_source *source); /* accepts NULL */

/* With `look_for_new`, no key at hand has fitted the token, so the source is read ahead of its time, unless
 * that was done a moment ago. Any thread may call it. */
needle__verdict needle__key_source_verify(needle__key_source *source, const needle__signed_token *token,
                                          bool look_for_new);

#endif
