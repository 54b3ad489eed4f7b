/* Noticing that the file under a mapped object has changed. A page is checked only once, so a program that
 * overwrites or truncates the file afterwards would otherwise change the results of lookups. The file's
 * ctime shows every such change. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_WATCH_H
#define NEEDLE_INDEX_FORMAT_OBJECT_WATCH_H

#include "index/format/object_pages.h"

/* Starts and ends the watch over the file of an object that is being mapped. Borrows `fd`. */
needle_status needle__object_watch_start(needle__object *object, int fd, const struct stat *info,
                                         needle_error *err);

void needle__object_watch_end(needle__object *object);

/* Call this before reading. If anyone has written to the object's mirror, its pages will be checked again
 * as they are used. If the file was cut short, this keeps the read from raising SIGBUS, which the program
 * may not handle. `object` may be NULL. */
void needle__object_prepare(const needle__object *object);

/* Call this after reading. It returns `so_far`, unless the file has changed under the pages that were
 * checked. The object is then spoiled, which means that it fails until it is opened anew. `object` may be
 * NULL. The check takes one system call. */
needle_status needle__object_confirm(const needle__object *object, needle_status so_far, needle_error *err);

bool needle__object_is_spoiled(const needle__object *object);

#endif
