/* A format that needs a heavy library is a module: a shared library beside the worker, which is
 * loaded when the first such file is met. What recognises the format stays in the worker.
 *
 * A module links its own copy of the kernels that it calls. So it may call any of them, and the
 * worker exports no private name that could take the place of one in a plug-in. The two pass our
 * private structs, and must come from one build. */
#pragma once

#include "kernels/io/reader.h"
#include "kernels/io/writer.h"
#include "kernels/simd/isa.h"

/* The worker's half. Its descriptor has only a name, suffixes, flags, `probe` and `claims_folder`.
 */
struct format_module {
    const char *name;    /* of Meson's option; the file is corelane-NAME.so */
    const char *library; /* what a build needs for it, as a message says it */
    bool has_writer;
    struct format loaded; /* module_load's */
};

/* If the format is in a module, replaces it by the whole descriptor, which lasts as long as the
 * process. Modules lie beside the program, or where CORELANE_MODULES says. Thread-safe. */
corelane_status module_load(const struct format **format, corelane_error *err);

struct module_entry {
    const char *version;
    size_t struct_bytes;
    /* The instruction set is the only state that the kernels have. */
    corelane_status (*select_isa)(const char *cap, corelane_error *err);
    struct format functions;
};

#define MODULE_STRUCT_BYTES                                                                        \
    (sizeof(struct format) + sizeof(struct reader) + sizeof(struct file_writer))

/* The module's half: the descriptor's other members, as in FORMAT_MODULE(.open = open_webp). */
#define FORMAT_MODULE(...)                                                                         \
    __attribute__((visibility("default"))) const struct module_entry corelane_module_entry = {     \
        CORELANE_VERSION, MODULE_STRUCT_BYTES, isa_select, {__VA_ARGS__}}
