#include "support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 512, SMALL_FILE_BYTES = 4 << 20 };

static bool reserve(buffer *out, size_t extra)
{
    if (out->failed)
        return false;
    if (out->data && extra < out->capacity - out->size)
        return true;
    size_t capacity = out->capacity ? out->capacity * 2 : FIRST_CAPACITY;
    if (capacity <= out->size + extra)
        capacity = out->size + extra + 1;
    char *data = realloc(out->data, capacity);
    if (!data) {
        out->failed = true;
        return false;
    }
    out->data = data;
    out->capacity = capacity;
    return true;
}

bool buffer_append(buffer *out, const void *data, size_t size)
{
    if (!reserve(out, size))
        return false;
    if (size > 0)
        memcpy(out->data + out->size, data, size);
    out->size += size;
    out->data[out->size] = '\0';
    return true;
}

void buffer_printf(buffer *out, const char *fmt, ...)
{
    for (size_t room = 0; reserve(out, room);) {
        va_list args;
        va_start(args, fmt);
        int size = vsnprintf(out->data + out->size, out->capacity - out->size, fmt, args);
        va_end(args);
        out->failed = size < 0;
        room = (size_t)size;
        if (room < out->capacity - out->size) {
            out->size += room;
            return;
        }
    }
}

static int append_piece(const char *data, size_t size, void *out)
{
    return buffer_append(out, data, size) ? 0 : -1;
}

void buffer_json(buffer *out, json_t *value)
{
    if (!value || json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
    json_decref(value);
}

void buffer_release(buffer *out)
{
    free(out->data);
    *out = (buffer){0};
}

json_t *json_from_text(const char *text)
{
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain)
        return value;
    for (char *c = plain; *c; c++) {
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    }
    value = json_string(plain);
    free(plain);
    return value;
}

bool read_small_file(const char *path, buffer *out, needle_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(err, "cannot read %s: %m", path);
    char piece[4096];
    size_t size;
    do {
        size = fread(piece, 1, sizeof piece, file);
    } while (buffer_append(out, piece, size) && size == sizeof piece && out->size <= SMALL_FILE_BYTES);
    bool ok = !ferror(file) && !out->failed;
    if (!ok)
        fail(err, "cannot read %s: %m", path);
    else if (out->size > SMALL_FILE_BYTES)
        ok = fail(err, "%s is larger than %d MiB", path, SMALL_FILE_BYTES >> 20);
    fclose(file);
    return ok;
}
