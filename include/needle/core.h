/* Statuses, errors and callbacks, which the whole API shares. docs/glossary.md explains the terms that these
 * headers use.
 *
 * Conventions of the whole API:
 * - A function that can fail returns a needle_status and takes a needle_error last, which may be NULL. After
 *   a failure every output handle or string is NULL. The only exception is a scope: see auth.h.
 * - An options struct starts with `struct_size`, which the caller sets to the struct's sizeof. The caller
 *   zeroes the other fields first. Zero selects a field's default, NULL selects every default, and structs
 *   only grow at their end. Options, and all they point to, are needed only during the call, unless a field
 *   says otherwise.
 * - A field or a flag that only a later release has is never ignored: if set, it is NEEDLE_EUNSUPPORTED.
 * - A struct without `struct_size` never changes. Enums may gain values, statuses among them.
 * - Any other pointer may be NULL only where a comment says so. A NULL handle or output is NEEDLE_EINVAL.
 * - Reports are JSON objects, to which later releases may add fields.
 * - The comment of each function ends with its rules for ownership and threads. A function *borrows* an
 *   argument for the call, unless it *takes* it. The caller *closes* a handle with its _close(), *releases*
 *   an Arrow structure with its release(), and *frees* a string with needle_free(). Functions that close or
 *   free accept NULL.
 * - The library never prints, exits or installs a signal handler. */
#ifndef NEEDLE_CORE_H
#define NEEDLE_CORE_H

#include <stddef.h>
#include <stdint.h>

#define NEEDLE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The outcome of a call. The numbers never change. Each comment starts with the name that
 * needle_status_name() gives. */
typedef enum {
    NEEDLE_OK = 0,                /* ok */
    NEEDLE_ENOMEM = 1,            /* out_of_memory */
    NEEDLE_ECORRUPT = 2,          /* corrupt: stored bytes break their format or checksum */
    NEEDLE_ECONFLICT = 3,         /* conflict: another writer won; try again */
    NEEDLE_EINVAL = 4,            /* bad_request: an argument is wrong */
    NEEDLE_ENOTFOUND = 5,         /* not_found */
    NEEDLE_EIO = 6,               /* io_error */
    NEEDLE_ESTALE = 7,            /* stale_file_identity: a file changed or vanished after indexing */
    NEEDLE_EUNSUPPORTED = 8,      /* unsupported: valid input that this build cannot handle */
    NEEDLE_EVERSION = 9,          /* newer_format: written by a later release */
    NEEDLE_ELIMIT = 10,           /* limit_exceeded */
    NEEDLE_ECANCELLED = 11,       /* cancelled: a callback asked to stop */
    NEEDLE_ETIMEOUT = 12,         /* timeout */
    NEEDLE_EEXISTS = 13,          /* already_exists */
    NEEDLE_ESTOREACCESS = 14,     /* store_access_denied: a store or catalog refused our credentials */
    NEEDLE_EUNAVAILABLE = 15,     /* unavailable: a store or catalog kept failing */
    NEEDLE_EUNAUTHENTICATED = 16, /* unauthenticated: the caller's token is bad */
    NEEDLE_EFORBIDDEN = 17        /* forbidden: the request lies outside the caller's scope */
} needle_status;

/* The details of a failure. The caller owns this struct, and a call writes it only when it fails. `message`
 * is one line of valid UTF-8. */
typedef struct {
    needle_status status;
    char message[1024];
} needle_error;

/* Text that may hold NUL bytes and need not end in a NUL. In options, a NULL `data` means "not given", which
 * for a namespace or a key selects all of them. Empty text is {"", 0}; take care, because an empty
 * std::string_view may hold NULL. NULL with a size above 0 is NEEDLE_EINVAL. */
typedef struct {
    const char *data;
    size_t size;
} needle_text;

typedef enum { NEEDLE_LOG_INFO = 0, NEEDLE_LOG_WARNING = 1 } needle_log_level;

/* Callbacks for one operation; each may be NULL. They may run on the library's threads. `progress` runs on
 * one thread at a time; the other two must be safe to call from several at once. */
typedef struct {
    size_t struct_size;
    void *context;
    void (*log)(void *context, needle_log_level level, const char *message);
    /* `done` of `total` units of the named stage are finished. `total` is 0 when unknown. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    /* Polled often. Return nonzero to fail the operation with NEEDLE_ECANCELLED. */
    int (*cancelled)(void *context);
} needle_hooks;

/* A callback that receives the next `size` bytes of some output. Returns 0, or an errno value that fails the
 * call with NEEDLE_EIO. Runs on the calling thread. */
typedef int (*needle_write_fn)(void *context, const void *data, size_t size);

/* Returns the library's version, such as "1.2.0".
 * Ownership: static storage. Threads: any. */
NEEDLE_API const char *needle_version(void);

/* Returns the stable name of a status, such as "stale_file_identity".
 * Ownership: static storage. Threads: any. */
NEEDLE_API const char *needle_status_name(needle_status status);

/* What the library has done in this process, since it was loaded. Each count only grows. */
typedef struct {
    size_t struct_size;
    /* Requests of every kind to object stores and web servers, for lakes and for indexes. Retries and hedges
     * count, and requests for credentials or to a catalog do not. */
    uint64_t store_requests;
    uint64_t store_bytes_received; /* the bodies of their replies */
    uint64_t store_bytes_sent;     /* their own bodies */
    uint64_t store_hedges;         /* the requests among them that repeated an unusually slow one */
    uint64_t disk_cache_hits;      /* reads that the disk cache served with no request */
    uint64_t block_cache_hits;     /* blocks of Parquet pages that were found in memory */
    uint64_t row_cache_hits;       /* times that a key's rows of one file were found in a cache */
    uint64_t row_cache_misses;     /* times that they were not */
} needle_counters;

/* Fills *out, whose `struct_size` the caller has set. A member that this library does not know becomes 0.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_counters_read(needle_counters *out, needle_error *err);

/* Frees a string that the library handed over.
 * Ownership: takes `memory`. Threads: any. */
NEEDLE_API void needle_free(void *memory);

/* Call this from the program's handler of SIGBUS. That signal is raised if an index file is truncated at the
 * very moment that a call reads it. `address` is the signal's si_addr. If it lies in such a file, this
 * function makes the reading call fail with NEEDLE_ECORRUPT and returns 1, and the handler should then
 * return. Otherwise it returns 0.
 * Ownership: borrows only. Threads: any; it is safe in a signal handler. */
NEEDLE_API int needle_mend_fault(const void *address);

#ifdef __cplusplus
}
#endif
#endif
