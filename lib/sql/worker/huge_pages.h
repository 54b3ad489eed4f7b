/* Huge pages for DuckDB's code. Most of the time of a new worker goes to page faults, and one huge
 * page saves up to 512 of them. Where the kernel has no transparent huge pages, nothing changes. */
#ifndef NEEDLE_SQL_WORKER_HUGE_PAGES_H
#define NEEDLE_SQL_WORKER_HUGE_PAGES_H

#include <stddef.h>

/* Replaces DuckDB's code with a copy in huge pages, which fork() passes on already mapped. Code that is
 * mapped from a file must be faulted in again by each child. No other thread may be running. Returns the
 * bytes copied. */
size_t needle__huge_pages_for_code(void);

#endif
