#include "manifest_parse.h"

#include <stdlib.h>
#include <string.h>

#include "list.h"
#include "path.h"
#include "table.h"
#include "text.h"

bool manifest_parse(const struct dataset_manifest *manifest, const char *bytes, size_t count,
                    corelane_error *err) {
    if (count > MANIFEST_MAX_BYTES)
        return refuse(err, "%s: a manifest is at most 1 GiB", manifest->name);
    char *text = manifest_decode(bytes, count);
    if (!text)
        return refuse(err, "%s is not text; save the manifest as CSV or JSON", manifest->name);
    char first = text[strspn(text, " \t\r\n")];
    size_t before = manifest->dataset->sample_count;
    bool is_valid;
    if (first == '[' || first == '{' ||
        (first && strncasecmp(path_suffix(manifest->name), ".json", 5) == 0))
        is_valid = list_parse(manifest, text, err);
    else if (first && manifest->section)
        is_valid = refuse(err, "%s is a table, and only JSON has sections", manifest->name);
    else
        is_valid = table_parse(manifest, text, err);
    free(text);
    if (is_valid && manifest->dataset->sample_count == before)
        return refuse(err, "%s lists no image files", manifest->name);
    return is_valid;
}
