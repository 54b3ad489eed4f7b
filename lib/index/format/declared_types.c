#include "index/format/declared_types.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "catalog/type_name.h"

static needle_status parse_declaration(needle__arena *arena, const char *text, needle__field *out,
                                       needle_error *err)
{
    const char *colon = text ? strrchr(text, ':') : NULL;
    if (!colon || colon == text || !needle__utf8_valid(text, strlen(text)))
        return needle__fail(err, NEEDLE_EINVAL, "--column-type \"%s\" is not NAME:TYPE, such as day:date",
                            text ? text : "");
    *out = (needle__field){.name = needle__arena_copy(arena, text, (size_t)(colon - text)), .nullable = true};
    if (!out->name)
        return needle__no_memory(err);
    const char *rest = colon + 1;
    if (strcmp(rest, "duration_s") == 0) { /* files have this type, though tables do not */
        needle__field_retype(out, &(needle__field){.type = NEEDLE__DURATION, .width = sizeof(int64_t)});
        return NEEDLE_OK;
    }
    needle_status st = needle__type_parse(arena, &rest, out, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "--column-type \"%s\"", text);
    if (*rest || needle__field_is_nested(out))
        return needle__fail(err, NEEDLE_EINVAL, "--column-type \"%s\" must give one scalar type", text);
    return NEEDLE_OK;
}

needle_status needle__declared_parse(needle__arena *arena, const needle_index_spec *spec, needle__field *out,
                                     needle_error *err)
{
    if (spec->column_type_count > NEEDLE__MAX_DECLARED)
        return needle__fail(err, NEEDLE_ELIMIT, "at most %d column types can be declared",
                            NEEDLE__MAX_DECLARED);
    *out = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    out->children = needle__arena_alloc(arena, spec->column_type_count, sizeof *out->children);
    if (!out->children)
        return needle__no_memory(err);
    for (size_t i = 0; i < spec->column_type_count; i++) {
        needle__field *field = &out->children[i];
        NEEDLE__TRY(parse_declaration(arena, spec->column_types ? spec->column_types[i] : NULL, field, err));
        if (needle__field_find(out, field->name) >= 0)
            return needle__fail(err, NEEDLE_EINVAL, "--column-type gives \"%s\" twice", field->name);
        out->child_count++;
    }
    return NEEDLE_OK;
}
