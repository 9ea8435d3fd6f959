#include "kernels/io/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/os.h"

static corelane_status find_file(const struct format *format, char path[PATH_MAX],
                                 corelane_error *err) {
    const struct format_module *module = format->module;
    const char *folder = getenv("CORELANE_MODULES");
    char *program = NULL;
    if (!folder || !*folder) {
        if (!(folder = program = os_program_path()))
            return fail(err, CORELANE_IO, "cannot find the %s module: %s", format->name,
                        strerror(errno));
        *strrchr(program, '/') = '\0';
    }
    snprintf(path, PATH_MAX, "%s/corelane-%s.so", folder, module->name);
    free(program);
    if (access(path, F_OK) != 0)
        return fail(err, CORELANE_FORMAT,
                    "the format is %s, and this corelane was built without it; install %s and "
                    "build again with -D%s=enabled (there is no %s)",
                    format->name, module->library, module->name, path);
    return CORELANE_OK;
}

static corelane_status load_file(const struct format *format, corelane_error *err) {
    char path[PATH_MAX];
    TRY(find_file(format, path, err));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(err, CORELANE_FORMAT, "cannot load the %s module: %s", format->name, dlerror());
    const struct module_entry *entry = dlsym(library, "corelane_module_entry");
    if (!entry || strcmp(entry->version, CORELANE_VERSION) != 0 ||
        entry->struct_bytes != MODULE_STRUCT_BYTES) {
        dlclose(library);
        return fail(err, CORELANE_FORMAT, "the %s module %s is from another build of corelane",
                    format->name, path);
    }
    CHECK(entry->functions.open && format->module->has_writer == (entry->functions.writer != NULL));
    TRY(entry->select_isa(isa_name(isa_current()), err));
    struct format *whole = &format->module->loaded;
    *whole = *format;
    whole->module = NULL;
    whole->open = entry->functions.open;
    whole->plan_read = entry->functions.plan_read;
    whole->read_box = entry->functions.read_box;
    whole->close = entry->functions.close;
    whole->list_files = entry->functions.list_files;
    whole->list_series = entry->functions.list_series;
    whole->place_on_grid = entry->functions.place_on_grid;
    whole->writer = entry->functions.writer;
    return CORELANE_OK;
}

corelane_status module_load(const struct format **format, corelane_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct format_module *module = (*format)->module;
    if (!module)
        return CORELANE_OK;
    pthread_mutex_lock(&lock);
    corelane_status status = module->loaded.open ? CORELANE_OK : load_file(*format, err);
    pthread_mutex_unlock(&lock);
    if (status == CORELANE_OK)
        *format = &module->loaded;
    return status;
}
