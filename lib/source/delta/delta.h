/* Presents the newest version of a Delta table as a source of files. Comments in this folder cite sections of
 * the Delta Transaction Log Protocol. */
#ifndef NEEDLE_SOURCE_DELTA_DELTA_H
#define NEEDLE_SOURCE_DELTA_DELTA_H

#include "source/source.h"

/* `folder` is normalized, and must outlive the source. The caller calls (*out)->close. */
needle_status needle__delta_open(const char *folder, const needle__table_job *job, needle__source **out,
                                 needle_error *err);

#endif
