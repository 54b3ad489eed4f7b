#include "prepare/provenance.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json_load.h"
#include "column/annotation.h"

#define ENTRY "needle.prepare"
enum { VERSION = 1 };

static void add_text(const char *text, needle__buf *out)
{
    needle__buf_sized(out, text, strlen(text));
}

static void add_annotations(const needle__field *field, needle__buf *out)
{
    const needle__annotation *annotation = needle__field_annotation(field);
    for (size_t i = 0; i < NEEDLE__NOTE_COUNT; i++)
        needle__buf_sized(out, annotation->notes[i].next, annotation->notes[i].left);
    needle__buf_varint(out, annotation->storage);
    needle__buf_varint(out, (uint32_t)annotation->converted);
    needle__buf_varint(out, (uint32_t)annotation->list_size);
    needle__buf_byte(out, annotation->primary_geometry);
    for (size_t i = 0; i < field->child_count; i++)
        add_annotations(&field->children[i], out);
}

void needle__provenance_add_schema(const needle__field *schema, needle__buf *out)
{
    needle__field_encode(schema, out);
    add_annotations(schema, out);
}

void needle__provenance_add_options(const needle__file_options *opts, needle__buf *out)
{
    add_text(opts->layout.name, out);
    needle__buf_varint(out, opts->compressor.codec);
    needle__buf_varint(out, (uint32_t)opts->compressor.level);
    needle__buf_varint(out, opts->key_count);
    needle__buf_varint(out, opts->sorted_count);
    for (const needle__path *path = opts->sorted_by; path < opts->sorted_by + opts->sorted_count; path++)
        needle__buf_sized(out, path->steps, path->depth * sizeof *path->steps);
}

/* Only the last part of the URI counts, so that a lake can be mounted elsewhere. */
void needle__provenance_add_input(const char *uri, const needle__identity *identity, needle__buf *out)
{
    add_text(strrchr(uri, '/') + 1, out);
    needle__buf_varint(out, identity->size);
    add_text(identity->tag, out);
    needle__buf_varint(out, identity->tag[0] ? 0 : (uint64_t)identity->mtime_ns);
}

needle_status needle__provenance_write(needle__file_writer *writer, needle__provenance provenance,
                                       needle_error *err)
{
    char text[96];
    (void)snprintf(text, sizeof text, "{\"version\":%d,\"digest\":\"%016" PRIx64 "\",\"files\":%" PRIu64 "}",
                   VERSION, provenance.digest, provenance.files);
    return needle__file_writer_add_entry(writer, ENTRY, text, err);
}

needle_status needle__provenance_read(const needle__footer *footer, needle__provenance *out,
                                      needle_error *err)
{
    const needle__bytes *value = needle__footer_find(footer, ENTRY);
    *out = (needle__provenance){0};
    if (!value)
        return NEEDLE_OK;
    json_t *entry;
    NEEDLE__TRY(needle__json_load(value->next, value->left, 0, &entry, NULL, err));
    const char *digest = json_string_value(json_object_get(entry, "digest"));
    if (digest && json_integer_value(json_object_get(entry, "version")) == VERSION) {
        out->digest = strtoull(digest, NULL, 16);
        out->files = (uint64_t)json_integer_value(json_object_get(entry, "files"));
    }
    json_decref(entry);
    return NEEDLE_OK;
}
