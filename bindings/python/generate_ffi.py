"""Writes the C source of the cffi module `needle._ffi`.

Usage: generate_ffi.py INCLUDE_DIR OUTPUT

The declarations come from the public headers, so a new C function needs no second declaration.
"""

import re
import sys
from pathlib import Path

import cffi

# What the package adds to the public API: the Python ends of its callbacks, and one hook in C, because the
# library polls it too often to take the GIL each time.
JOB_STATE = "typedef struct { int cancelled; void *owner; } job_state;"
DECLARATIONS = f"""
{JOB_STATE}
int job_cancelled(void *context);
extern "Python" void job_log(void *context, needle_log_level level, const char *message);
extern "Python" void job_progress(void *context, const char *stage, uint64_t done, uint64_t total);
extern "Python" int output_write(void *context, const void *data, size_t size);
extern "Python" int kafka_token(void *context, needle_kafka_token *out);
extern "Python" int store_credentials(void *context, needle_credentials *out);
"""
DEFINITIONS = f"""
#include <needle/needle.h>
{JOB_STATE}
static int job_cancelled(void *context)
{{
    return __atomic_load_n(&((job_state *)context)->cancelled, __ATOMIC_RELAXED);
}}
"""


def declarations(include_dir: Path, header: str, seen: set[str]) -> str:
    """The header and those that it includes, reduced to the plain C that cffi parses."""
    if header in seen:
        return ""
    seen.add(header)
    text = (include_dir / header).read_text(encoding="utf-8")
    text = re.sub(r"/\*.*?\*/", " ", text, flags=re.DOTALL).replace("\\\n", " ")
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    lines = []
    for line in text.splitlines():
        if included := re.match(r"#include <(needle/.+)>", line):
            lines.append(declarations(include_dir, included[1], seen))
        elif not line.startswith("#") or re.fullmatch(r"#define \w+ \d+\s*", line):
            lines.append(line.replace("NEEDLE_API", ""))
    return "\n".join(lines)


def main(include_dir: str, output: str) -> None:
    builder = cffi.FFI()
    builder.cdef(declarations(Path(include_dir), "needle/needle.h", set()) + DECLARATIONS)
    builder.set_source("needle._ffi", DEFINITIONS, compiler_verbose=False)
    builder.emit_c_code(output)
    Path(output).touch()  # cffi leaves an unchanged file alone, and the build would run this forever


if __name__ == "__main__":
    main(*sys.argv[1:])
