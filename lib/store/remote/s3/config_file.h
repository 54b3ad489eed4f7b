/* Reads one section of an INI file of AWS's tools, by the rules of botocore. */
#ifndef NEEDLE_STORE_REMOTE_S3_CONFIG_FILE_H
#define NEEDLE_STORE_REMOTE_S3_CONFIG_FILE_H

#include "base/buf.h"

typedef struct {
    bool found;
    needle__buf pairs; /* a name and a value, each ending in a NUL, and so on */
} needle__config_section;

/* Appends a path, with a leading ~ and any $NAME or ${NAME} that is set replaced. */
void needle__config_path(const char *given, needle__buf *out);

/* Reads the section [kind name], or [name] if `kind` is NULL. The file's path is that in the environment
 * `variable`, or else `usual_path`. A missing file has no sections. Release `out` even after a failure. */
needle_status needle__config_section_load(const char *variable, const char *usual_path, const char *kind,
                                          const char *name, needle__config_section *out, needle_error *err);

/* NULL if it is not there, and "" if it has no value. A nested setting is named like "s3.addressing_style".
 */
const char *needle__config_section_get(const needle__config_section *section, const char *name);

void needle__config_section_release(needle__config_section *section);

#endif
