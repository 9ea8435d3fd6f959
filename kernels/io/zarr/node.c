#include "kernels/io/zarr/node.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/io/input.h"
#include "proto/writer.h"

/* The parser's integers end at 19 digits. */
#define MAX_PARSED_DIGITS 18

const char *zarr_text(const json_t *value) {
    return json_string_value(value) ?: "";
}

static bool needs_quotes(const char *word, size_t length) {
    size_t sign = word[0] == '-';
    if (isdigit((unsigned char)word[sign]))
        return length - sign > MAX_PARSED_DIGITS &&
               strspn(word + sign, "0123456789") == length - sign;
    return word[sign] == 'N' || word[sign] == 'I';
}

/* Python writes NaN and Infinity, which JSON lacks, and a uint64's fill value may be beyond the
 * parser's integers. This makes strings of those. A zero byte follows the text. */
static void quote_numbers(const char *text, const char *end, struct writer *quoted) {
    while (text < end) {
        size_t length = 1;
        bool is_word = isalnum((unsigned char)*text) || *text == '-';
        while (is_word && (isalnum((unsigned char)text[length]) ||
                           (text[length] && strchr("+-.", text[length]))))
            length++;
        for (bool is_open = *text == '"'; is_open && text + length < end; length++) {
            is_open = text[length] != '"';
            length += text[length] == '\\' && text + length + 1 < end;
        }
        size_t quotes = is_word && needs_quotes(text, length);
        writer_add(quoted, "\"", quotes);
        writer_add(quoted, text, length);
        writer_add(quoted, "\"", quotes);
        text += length;
    }
}

static corelane_status parse_object(const char *text, size_t bytes, json_t **object,
                                    corelane_error *err) {
    struct writer quoted = {0};
    quote_numbers(text, text + bytes, &quoted);
    json_error_t problem = {0};
    bool has_memory = !quoted.failed;
    if (has_memory)
        *object = json_loadb(quoted.data ?: "", quoted.size, JSON_ALLOW_NUL, &problem);
    writer_free(&quoted);
    if (!has_memory)
        return fail_memory(err);
    if (!*object)
        return fail(err, CORELANE_FORMAT, "line %d: %s", problem.line, problem.text);
    return json_is_object(*object) ? CORELANE_OK : fail(err, CORELANE_FORMAT, "is no JSON object");
}

static corelane_status read_object(const struct input *input, json_t **object,
                                   corelane_error *err) {
    if (input->size_bytes > ZARR_MAX_METADATA_BYTES)
        return fail(err, CORELANE_FORMAT, "is over the limit of %s",
                    bytes_text(ZARR_MAX_METADATA_BYTES).text);
    size_t bytes = (size_t)input->size_bytes;
    char *text = malloc(bytes + 1);
    if (!text)
        return fail_memory(err);
    text[bytes] = '\0';
    corelane_status status = input_read(input, 0, text, bytes, err);
    if (status == CORELANE_OK)
        status = parse_object(text, bytes, object, err);
    free(text);
    return status;
}

/* `*object` stays NULL if there is no such file. */
static corelane_status load_object(const char *folder, const char *name, json_t **object,
                                   struct stat *identity, corelane_error *err) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return fail(err, CORELANE_IO, "the path is too long");
    if (lstat(path, identity) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return CORELANE_OK;
    struct input input;
    corelane_status status = input_open(&input, path, err);
    if (status == CORELANE_OK)
        status = read_object(&input, object, err);
    *identity = input.identity;
    input_close(&input);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", name);
    return status;
}

corelane_status zarr_node_open(struct zarr_node *node, const char *folder, corelane_error *err) {
    enum { VERSION_3, ARRAY_2, GROUP_2, ONLY_ATTRIBUTES };
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup", ".zattrs"};
    *node = (struct zarr_node){0};
    int kind = VERSION_3;
    for (; kind <= ONLY_ATTRIBUTES; kind++) {
        TRY(load_object(folder, node->name = names[kind], &node->metadata, &node->identity, err));
        if (node->metadata)
            break;
    }
    if (!node->metadata)
        return CORELANE_OK;
    node->version = kind == VERSION_3 ? 3 : 2;
    if (kind != ONLY_ATTRIBUTES &&
        json_integer_value(json_object_get(node->metadata, "zarr_format")) != node->version)
        return fail(err, CORELANE_FORMAT, "%s: zarr_format is not %d", node->name, node->version);
    if (kind != VERSION_3) {
        node->is_array = kind == ARRAY_2;
        return load_object(folder, ".zattrs", &node->attributes, &(struct stat){0}, err);
    }
    const char *type = zarr_text(json_object_get(node->metadata, "node_type"));
    node->attributes = json_incref(json_object_get(node->metadata, "attributes"));
    node->is_array = strcmp(type, "array") == 0;
    if (!node->is_array && strcmp(type, "group") != 0)
        return fail(err, CORELANE_FORMAT, "zarr.json: node_type is neither array nor group");
    return CORELANE_OK;
}

void zarr_node_close(struct zarr_node *node) {
    json_decref(node->metadata);
    json_decref(node->attributes);
    node->metadata = node->attributes = NULL;
}

corelane_status zarr_node_check_unchanged(const struct zarr_node *node, const char *folder,
                                          corelane_error *err) {
    char path[PATH_MAX];
    struct stat now;
    snprintf(path, sizeof path, "%s/%s", folder, node->name);
    const struct stat *then = &node->identity;
    if (stat(path, &now) != 0 || now.st_ino != then->st_ino ||
        now.st_mtim.tv_sec != then->st_mtim.tv_sec || now.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        return fail(err, CORELANE_IO, "the store changed while it was being read");
    return CORELANE_OK;
}
