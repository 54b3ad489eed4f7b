#include "parquet/write/geometry.h"

#include "base/json_load.h"
#include "column/field.h"
#include "parquet/write/thrift.h"

enum { LOGICAL_GEOMETRY = 17, LOGICAL_GEOGRAPHY = 18 };

static bool member_is(const json_t *column, const char *member, const char *text)
{
    const char *value = json_string_value(json_object_get(column, member));
    return value && strcmp(value, text) == 0;
}

/* Both formats take no coordinate system for OGC:CRS84. GeoParquet's null is an unknown one. */
static void spell_crs(const json_t *crs, needle__buf *out)
{
    if (json_is_null(crs)) {
        needle__buf_text(out, "srid:0");
    } else if (json_is_string(crs)) {
        needle__buf_text(out, json_string_value(crs));
    } else if (json_is_object(crs)) {
        size_t size = json_dumpb(crs, NULL, 0, JSON_COMPACT);
        char *text = (char *)needle__buf_extend(out, size);
        out->failed |= size == 0 || !text || json_dumpb(crs, text, size, JSON_COMPACT) != size;
    }
}

/* A GEOGRAPHY without an algorithm has spherical edges. */
static void encode_type(const json_t *column, needle__buf *out)
{
    needle__emitter emitter = {0};
    needle__buf crs = {0};
    spell_crs(json_object_get(column, "crs"), &crs);
    needle__emitter_open(&emitter);
    needle__emit_begin(&emitter, 0);
    needle__emit_begin(&emitter,
                       member_is(column, "edges", "spherical") ? LOGICAL_GEOGRAPHY : LOGICAL_GEOMETRY);
    if (crs.size > 0)
        needle__emit_binary(&emitter, 1, crs.data, crs.size);
    needle__emit_end(&emitter);
    needle__emit_end(&emitter);
    needle__emitter_drain(&emitter, out);
    needle__emitter_close(&emitter);
    out->failed |= crs.failed;
    needle__buf_release(&crs);
}

needle_status needle__out_geometry_annotate(needle__arena *arena, needle__field *field, needle_error *err)
{
    needle__annotation annotation = *needle__field_annotation(field);
    needle__bytes entry = annotation.notes[NEEDLE__NOTE_GEO];
    if (entry.left == 0 || annotation.notes[NEEDLE__NOTE_LOGICAL_TYPE].left > 0 ||
        field->type != NEEDLE__BINARY)
        return NEEDLE_OK;
    json_t *column;
    needle__buf type = {0};
    NEEDLE__TRY(needle__json_load(entry.next, entry.left, 0, &column, NULL, err));
    if (member_is(column, "encoding", "WKB"))
        encode_type(column, &type);
    json_decref(column);
    annotation.notes[NEEDLE__NOTE_LOGICAL_TYPE] = needle__buf_bytes(&type);
    field->annotation = type.failed ? NULL : needle__annotation_copy(arena, &annotation);
    needle__buf_release(&type);
    return field->annotation ? NEEDLE_OK : needle__no_memory(err);
}
