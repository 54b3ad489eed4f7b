/* Growing text, and what fills it: JSON and small files. */
#ifndef NEEDLE_DAEMON_SUPPORT_BUFFER_H
#define NEEDLE_DAEMON_SUPPORT_BUFFER_H

#include <jansson.h>

#include "support/fail.h"

/* {0} is empty. A failed allocation sets `failed`, which stays set. A NUL always follows the contents. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} buffer;

bool buffer_append(buffer *out, const void *data, size_t size);
void buffer_printf(buffer *out, const char *fmt, ...) PRINTF(2, 3);
void buffer_json(buffer *out, json_t *value); /* takes the reference; NULL counts as a failed allocation */
void buffer_release(buffer *out);

/* A JSON string; if `text` is not UTF-8, its bytes outside ASCII become question marks. */
json_t *json_from_text(const char *text);

/* Reads a key, certificate or configuration file. After success `out->data` is not NULL. */
bool read_small_file(const char *path, buffer *out, needle_error *err);

#endif
