#include "table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "path.h"
#include "text.h"

enum { MAX_COLUMNS = 16384 }; /* a spreadsheet's limit */

struct table_row {
    char **cells;
    size_t count;
    size_t line; /* where it starts, from 1 */
};

struct table_parser {
    const struct dataset_manifest *manifest;
    corelane_error *err;
    const char *text;
    unsigned char delimiter;
    bool takes_folders; /* no cell names a file, so the header is above the first folder */

    struct table_row row;
    bool (*visit)(struct table_parser *table); /* false ends the scan */
    bool is_stopped, has_failed;

    struct table_row header;
    size_t first_file_count; /* in the first row that names any */
    bool *is_key;            /* these two have MAX_COLUMNS entries */
    struct key_slot *slots;
    size_t width; /* up to the last key */
};

#define refuse_row(table, ...) (refuse_row_at(table, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) static void refuse_row_at(struct table_parser *table,
                                                                const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *cause = text_vformat(format, values);
    va_end(values);
    error_format(table->err, "%s:%zu: %s", table->manifest->name, table->row.line, cause);
    free(cause);
    table->has_failed = table->is_stopped = true;
}

static void row_clear(struct table_row *row) {
    while (row->count > 0)
        free(row->cells[--row->count]);
    free(row->cells);
    row->cells = NULL;
}

static const char *cell(const struct table_row *row, size_t column) {
    return column < row->count ? row->cells[column] : "";
}

static size_t count_cells(const struct table_row *row, bool only_files) {
    size_t count = 0;
    for (size_t column = 0; column < row->count; column++)
        count += only_files ? manifest_is_file(row->cells[column]) : row->cells[column][0] != '\0';
    return count;
}

static size_t count_folders(const struct table_parser *table) {
    size_t count = 0;
    for (size_t column = 0; column < table->row.count; column++)
        count += manifest_is_folder(table->manifest, "", table->row.cells[column], false);
    return count;
}

/* Spaces, and the no-break and zero-width ones that come with text pasted from a page. */
static size_t blank_length(const char *text, size_t bytes, bool at_end) {
    static const char *const blanks[] = {" ",        "\t",           "\r",          "\n",
                                         "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++) {
        size_t length = strlen(blanks[i]);
        if (length <= bytes &&
            memcmp(at_end ? text + bytes - length : text, blanks[i], length) == 0)
            return length;
    }
    return 0;
}

static void on_cell(void *data, size_t bytes, void *context) {
    struct table_parser *table = context;
    const char *text = bytes ? data : "";
    if (table->is_stopped)
        return;
    if (table->row.count == MAX_COLUMNS) {
        refuse_row_at(table, "a row has at most %d cells", MAX_COLUMNS);
        return;
    }
    for (size_t length; (length = blank_length(text, bytes, false)); bytes -= length)
        text += length;
    for (size_t length; (length = blank_length(text, bytes, true));)
        bytes -= length;
    struct table_row *row = &table->row;
    row->cells = grow(row->cells, row->count, sizeof *row->cells);
    row->cells[row->count++] = memcpy(allocate(bytes + 1, 1), text, bytes);
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    struct table_parser *table = context;
    const char *first = cell(&table->row, 0);
    bool is_comment = first[0] == '#' && (first[1] == ' ' || manifest_is_file(first));
    if (!table->is_stopped && count_cells(&table->row, false) && !is_comment)
        table->is_stopped = !table->visit(table);
    row_clear(&table->row);
    table->row.line = 0;
}

static bool scan(struct table_parser *table, bool (*visit)(struct table_parser *)) {
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, table->delimiter);
    table->visit = visit;
    table->is_stopped = table->has_failed = false;
    table->row.line = 0;
    bool is_well_formed = true;
    const char *text = table->text;
    for (size_t line = 1; *text && is_well_formed && !table->is_stopped; line++) {
        size_t length = strcspn(text, "\r\n");
        if (!table->row.line && strspn(text, " ") < length)
            table->row.line = line;
        length += strncmp(text + length, "\r\n", 2) == 0 ? 2 : text[length] != '\0';
        is_well_formed = csv_parse(&parser, text, length, on_cell, on_row, table) == length;
        text += length;
    }
    if (!table->is_stopped && (!is_well_formed || csv_fini(&parser, on_cell, on_row, table) != 0))
        refuse_row_at(table,
                      "a quote is out of place or not closed; inside a quoted cell, write \"\"");
    row_clear(&table->row);
    csv_free(&parser);
    return !table->has_failed;
}

static bool is_image_title(const char *title) {
    return strncasecmp(title, "image", 5) == 0 &&
           (!title[5] || (title[5] == '.' && isdigit((unsigned char)title[6])));
}

static bool has_image_title(const struct table_row *row) {
    for (size_t column = 0; column < row->count; column++)
        if (is_image_title(row->cells[column]))
            return true;
    return false;
}

/* A row with a column "image" is surely the header. Otherwise the last of the widest is. */
static size_t header_rank(const struct table_row *row) {
    return count_cells(row, false) + (has_image_title(row) ? MAX_COLUMNS : 0);
}

static bool find_header(struct table_parser *table) {
    table->first_file_count = count_cells(&table->row, true);
    if (!table->first_file_count && table->takes_folders && !has_image_title(&table->row))
        table->first_file_count = count_folders(table);
    if (table->first_file_count)
        return false;
    if (header_rank(&table->row) >= header_rank(&table->header)) {
        row_clear(&table->header);
        table->header = table->row;
        table->row = (struct table_row){0};
    }
    return true;
}

static bool read_header(struct table_parser *table, unsigned char delimiter) {
    row_clear(&table->header);
    table->header.line = table->first_file_count = 0;
    table->delimiter = delimiter;
    return scan(table, find_header);
}

/* The right delimiter finds the most columns in the header, and then the most files below it. */
static unsigned char choose_delimiter(struct table_parser *table) {
    unsigned char best = ',';
    size_t best_score = 0;
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (!read_header(table, (unsigned char)*delimiter) || !table->first_file_count)
            continue;
        size_t score = header_rank(&table->header) * MAX_COLUMNS + table->first_file_count;
        if (score > best_score) {
            best_score = score;
            best = table->delimiter;
        }
    }
    return best;
}

/* The pipeline's spelling of a column that it lists as plain; else NULL. */
static const char *plain_key(const struct table_parser *table, size_t column) {
    const char *title = cell(&table->header, column), *key;
    return sections_role_of_title(table->manifest->pipeline, title, &key) == KEY_PLAIN ? key : NULL;
}

static bool has_image_file(const struct table_parser *table) {
    for (size_t column = 0; column < table->row.count; column++)
        if (manifest_is_file(table->row.cells[column]) &&
            !dataset_sounds_like_label(cell(&table->header, column)))
            return true;
    return false;
}

static bool find_keys(struct table_parser *table) {
    bool is_sample = table->row.line > table->header.line, has_image = has_image_file(table);
    for (size_t column = 0; column < table->row.count; column++) {
        const char *heading = cell(&table->header, column), *key;
        enum key_role role = sections_role_of_title(table->manifest->pipeline, heading, &key);
        const char *text = table->row.cells[column];
        if (table->is_key[column] || role == KEY_PLAIN ||
            !(role == KEY_FOLLOWER || is_image_title(heading) || manifest_is_file(text) ||
              (is_sample && manifest_is_folder(table->manifest, heading, text, has_image))))
            continue;
        const char *title =
            table->header.count || table->width ? cell(&table->header, column) : "image";
        if (!table->header.count && !*title)
            return refuse_row(table, "several columns of files need a header row that names their "
                                     "keys, such as image,label");
        if (!*title)
            return refuse_row(
                table, "'%s' is in column %zu, which has no name in the header (line %zu)",
                text_excerpt(table->row.cells[column]).text, column + 1, table->header.line);
        corelane_error cause;
        if (!manifest_slot(table->manifest, title, &table->slots[column], &cause))
            return refuse_row(table, "%s", cause.message);
        table->is_key[column] = true;
        table->width = column >= table->width ? column + 1 : table->width;
    }
    return true;
}

/* Totals, remarks and repeated headers are not samples. A row that may be one is kept, so that it
 * fails by name. */
static bool is_sample(const struct table_parser *table) {
    if (count_cells(&table->row, true) || count_folders(table))
        return true;
    bool is_header = true;
    for (size_t column = 0; column < table->width; column++) {
        const char *text = cell(&table->row, column);
        if (table->is_key[column] && strpbrk(text, "./") && !strchr(text, ' ') &&
            strcasecmp(text, cell(&table->header, column)) != 0)
            return true;
        is_header &= strcasecmp(text, cell(&table->header, column)) == 0;
    }
    if (!is_header)
        print_warning("%s:%zu: this row names no image file, and is left out",
                      table->manifest->name, table->row.line);
    return false;
}

static bool add_row(struct table_parser *table) {
    if (table->row.line <= table->header.line || !is_sample(table))
        return true;
    struct dataset *dataset = table->manifest->dataset;
    for (size_t column = 0; column < table->width; column++) {
        const char *path = cell(&table->row, column), *title = cell(&table->header, column);
        if (!table->is_key[column])
            continue;
        if (*path)
            dataset_add(dataset, table->slots[column], path_join(table->manifest->folder, path));
        else if (table->slots[column].channel >= 0 || is_image_title(title))
            return refuse_row(table, "the cell for '%s' is empty", title);
        else
            print_warning("%s:%zu: this sample has no '%s'", table->manifest->name, table->row.line,
                          title);
    }
    json_t *plain = json_object();
    for (size_t column = 0; column < table->header.count; column++)
        if (plain_key(table, column))
            json_object_set_new(plain, plain_key(table, column),
                                json_from_text(cell(&table->row, column)));
    corelane_error cause;
    return manifest_end_sample(table->manifest, plain, &cause) ||
           refuse_row(table, "%s", cause.message);
}

bool table_parse(const struct dataset_manifest *manifest, const char *text, corelane_error *err) {
    struct table_parser table = {.manifest = manifest,
                                 .err = err,
                                 .text = text,
                                 .is_key = allocate(MAX_COLUMNS, sizeof(bool)),
                                 .slots = allocate(MAX_COLUMNS, sizeof(struct key_slot))};
    bool is_valid = read_header(&table, choose_delimiter(&table));
    if (is_valid && !table.first_file_count) {
        table.takes_folders = true;
        is_valid = read_header(&table, choose_delimiter(&table));
    }
    if (is_valid && table.first_file_count)
        is_valid = scan(&table, find_keys) && scan(&table, add_row);
    row_clear(&table.header);
    free(table.is_key);
    free(table.slots);
    return is_valid;
}
