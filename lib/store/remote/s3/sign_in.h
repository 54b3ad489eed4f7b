/* What `aws sso login` and `aws login` have in common. Each leaves a token in a JSON file, which any AWS tool
 * may refresh through an unsigned JSON API and write back. */
#ifndef NEEDLE_STORE_REMOTE_S3_SIGN_IN_H
#define NEEDLE_STORE_REMOTE_S3_SIGN_IN_H

#include <jansson.h>

#include "store/remote/client/credentials.h"

typedef struct {
    needle__buf path;
    json_t *token;
} needle__sign_in;

/* Reads the file in `folder` that is named by the hash of `name`, which is SHA-1 or else SHA-256. Release
 * `out` even after a failure. */
needle_status needle__sign_in_load(const char *folder, const char *name, bool by_sha1, needle__sign_in *out,
                                   needle_error *err);

/* Replaces the file, for its owner's eyes only. A failure is only a warning, since the token still works. */
void needle__sign_in_save(needle__sign_in *sign_in, const needle__control *control);

void needle__sign_in_release(needle__sign_in *sign_in);

/* Sets a member of `object` to a text. False for lack of memory. */
bool needle__sign_in_set(json_t *object, const char *name, const char *text);

/* Sets "expiresAt" from the "expiresIn" of a reply. False for lack of memory. */
bool needle__sign_in_set_expiry(json_t *object, const json_t *reply);

/* A time in milliseconds since 1970, or 0 if the member is not a time. */
int64_t needle__sign_in_time(const json_t *object, const char *name);

/* Sends a GET, or with a `token` a POST that asks to refresh it. `header` may be NULL. Any status but 200 is
 * NEEDLE_ESTOREACCESS. The caller releases *reply, which is NULL unless the reply is JSON. */
needle_status needle__sign_in_call(const needle__key_search *search, needle__buf *url, needle__buf *header,
                                   const json_t *token, json_t **reply, needle_error *err);

#endif
