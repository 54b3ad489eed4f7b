/* Reads the XML documents of S3, GCS and STS, using expat. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_XML_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_XML_H

#include "base/buf.h"

/* Called as each element ends, with a path such as "Error/Code" and the text since the last tag. */
typedef void (*needle__xml_fn)(void *context, const char *path, const char *text);

/* NEEDLE_ECORRUPT, with no message, unless `document` is one whole element after any blanks. */
needle_status needle__xml_walk(needle__bytes document, needle__xml_fn visit, void *context);

typedef struct {
    const char *path; /* matches any path that ends in it */
    char *out;        /* "" if it is absent or does not fit */
    size_t room;
} needle__xml_field;

/* Picks a few texts out of a document. */
needle_status needle__xml_pick(needle__bytes document, const needle__xml_field *fields, size_t count);

/* Appends `text` as character data. */
void needle__xml_escape(needle__buf *out, const char *text);

#endif
