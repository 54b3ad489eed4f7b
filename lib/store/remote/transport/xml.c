#include "store/remote/transport/xml.h"

#include <expat.h>
#include <limits.h>

typedef struct {
    XML_Parser parser;
    needle__xml_fn visit;
    void *context;
    needle__buf path, text;
} walker;

static void on_start(void *context, const char *name, const char **attributes)
{
    walker *w = context;
    const char *colon = strrchr(name, ':');
    (void)attributes;
    needle__buf_byte(&w->path, '/');
    needle__buf_text(&w->path, colon ? colon + 1 : name);
    w->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    needle__buf_append(&((walker *)context)->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    walker *w = context;
    const char *path = needle__buf_string(&w->path), *text = needle__buf_string(&w->text);
    (void)name;
    if (w->path.failed || w->text.failed)
        return;
    w->visit(w->context, path + 1, text);
    w->path.size = (size_t)(strrchr(path, '/') - path);
    w->text.size = 0;
}

/* No store sends a DTD, and refusing one rules out entity expansion. */
static void on_doctype(void *context, const char *name, const char *system, const char *public, int subset)
{
    (void)name;
    (void)system;
    (void)public;
    (void)subset;
    XML_StopParser(((walker *)context)->parser, XML_FALSE);
}

needle_status needle__xml_walk(needle__bytes document, needle__xml_fn visit, void *context)
{
    /* S3 sends blanks to keep a slow request alive, and XML allows none before its declaration. */
    const uint8_t *blank;
    while (document.left > 0 && *document.next <= ' ')
        needle__bytes_take(&document, 1, &blank);
    if (document.left == 0 || document.left > INT_MAX)
        return NEEDLE_ECORRUPT;
    walker w = {.parser = XML_ParserCreate(NULL), .visit = visit, .context = context};
    if (!w.parser)
        return NEEDLE_ENOMEM;
    XML_SetUserData(w.parser, &w);
    XML_SetElementHandler(w.parser, on_start, on_end);
    XML_SetCharacterDataHandler(w.parser, on_text);
    XML_SetStartDoctypeDeclHandler(w.parser, on_doctype);
    bool whole = XML_Parse(w.parser, (const char *)document.next, (int)document.left, 1) == XML_STATUS_OK;
    bool starved = w.path.failed || w.text.failed || XML_GetErrorCode(w.parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(w.parser);
    needle__buf_release(&w.path);
    needle__buf_release(&w.text);
    if (starved)
        return NEEDLE_ENOMEM;
    return whole ? NEEDLE_OK : NEEDLE_ECORRUPT;
}

typedef struct {
    const needle__xml_field *fields;
    size_t count;
} picker;

static void pick(void *context, const char *path, const char *text)
{
    const picker *p = context;
    size_t path_size = strlen(path), size = strlen(text);
    for (const needle__xml_field *f = p->fields; f < p->fields + p->count; f++) {
        size_t tail = strlen(f->path);
        if (tail <= path_size && strcmp(path + path_size - tail, f->path) == 0 && size < f->room)
            memcpy(f->out, text, size + 1);
    }
}

needle_status needle__xml_pick(needle__bytes document, const needle__xml_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fields[i].out[0] = '\0';
    return needle__xml_walk(document, pick, &(picker){fields, count});
}

void needle__xml_escape(needle__buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&' || *text == '<' || *text == '>')
            needle__buf_printf(out, "&#%d;", *text);
        else
            needle__buf_byte(out, (uint8_t)*text);
    }
}
