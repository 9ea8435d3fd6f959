#include "client/canonical.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void add(struct writer *text, const char *words) {
    writer_add(text, words, strlen(words));
}

/* The code point at `at` if YAML does not take it raw inside quotes, with its length; else 0. */
static unsigned needs_escape(const unsigned char *at, int *length) {
    *length = at[0] < 0x80 ? 1 : at[0] == 0xc2 ? 2 : 3;
    if (at[0] < 0x20 || at[0] == 0x7f)
        return at[0];
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
        return at[1];
    if ((at[0] & 0xf0) != 0xe0 || !at[1] || !at[2])
        return 0;
    unsigned point = (at[0] & 0x0fU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    return point == 0x2028 || point == 0x2029 || point == 0xfeff || point >= 0xfffe ? point : 0;
}

static void add_string(struct writer *text, const char *string) {
    add(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        int length;
        unsigned point = needs_escape(at, &length);
        char escape[8];
        if (point) {
            snprintf(escape, sizeof escape, "\\u%04x", point);
            add(text, escape);
        } else {
            add(text, *at == '"' || *at == '\\' ? "\\" : "");
            writer_add(text, at, 1);
        }
        at += point ? length : 1;
    }
    add(text, "\"");
}

/* The fewest digits that read back exactly. A whole number has no point, so 1.0 and 1 agree. */
static void add_number(struct writer *text, double number) {
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }
    if (isnan(number))
        add(text, ".nan");
    else if (isinf(number))
        add(text, number < 0 ? "-.inf" : ".inf");
    else
        add(text, number == 0 && signbit(number) ? "-0.0" : digits);
}

static void add_step(struct writer *text, const struct step_text *step);

static void add_literal(struct writer *text, const struct literal *literal) {
    char digits[24];
    switch (literal->kind) {
    case LITERAL_NULL:
        add(text, "null");
        break;
    case LITERAL_BOOL:
        add(text, literal->integer ? "true" : "false");
        break;
    case LITERAL_INTEGER:
        snprintf(digits, sizeof digits, "%" PRId64, literal->integer);
        add(text, digits);
        break;
    case LITERAL_NUMBER:
        add_number(text, literal->number);
        break;
    case LITERAL_TEXT:
        add_string(text, literal->text);
        break;
    case LITERAL_LIST:
        add(text, "[");
        for (size_t i = 0; i < literal->count; i++) {
            add(text, i ? ", " : "");
            add_literal(text, &literal->items[i]);
        }
        add(text, "]");
        break;
    case LITERAL_STEP:
        add_step(text, literal->step);
        break;
    }
}

static int compare_settings(const void *a, const void *b) {
    return strcmp(((const struct setting *)a)->name, ((const struct setting *)b)->name);
}

static void add_settings(struct writer *text, const struct step_text *step) {
    if (step->setting_count == 1 && !step->settings[0].name) {
        add_literal(text, &step->settings[0].value);
        return;
    }
    struct setting sorted[MAX_SETTINGS];
    for (size_t i = 0; i < step->setting_count; i++)
        sorted[i] = step->settings[i];
    qsort(sorted, step->setting_count, sizeof *sorted, compare_settings);
    add(text, "{");
    for (size_t i = 0; i < step->setting_count; i++) {
        add(text, i ? ", " : "");
        add_string(text, sorted[i].name);
        add(text, ": ");
        add_literal(text, &sorted[i].value);
    }
    add(text, "}");
}

static void add_step(struct writer *text, const struct step_text *step) {
    add(text, "{");
    add_string(text, step->operation);
    add(text, ": ");
    add_settings(text, step);
    add(text, "}");
}

static void add_keys(struct writer *text, const char *const *keys, size_t count) {
    add(text, "[");
    for (size_t i = 0; i < count; i++) {
        add(text, i ? ", " : "");
        add_string(text, keys[i]);
    }
    add(text, "]");
}

static int compare_followers(const void *a, const void *b) {
    return strcmp(((const struct follower *)a)->key, ((const struct follower *)b)->key);
}

static void add_followers(struct writer *text, const char *lead, const struct follower *followers,
                          size_t count) {
    if (count == 0)
        return;
    struct follower sorted[MAX_KEYS];
    qsort(memcpy(sorted, followers, count * sizeof *sorted), count, sizeof *sorted,
          compare_followers);
    add(text, lead);
    for (size_t i = 0; i < count; i++) {
        add(text, i ? ", " : "{");
        add_string(text, sorted[i].key);
        add(text, ": ");
        add_string(text, sorted[i].image);
    }
    add(text, "}");
}

/* A section that says nothing is left out, so a new one changes no older program's line. */
static void add_program(struct writer *text, const struct program_text *program) {
    add(text, "{\"labels\": ");
    add_keys(text, program->labels, program->label_count);
    if (program->plain_count > 0) {
        add(text, ", \"plain\": ");
        add_keys(text, program->plain, program->plain_count);
    }
    add_followers(text, ", \"points\": ", program->points, program->points_count);
    add_followers(text, ", \"boxes\": ", program->boxes, program->boxes_count);
    add(text, program->is_lazy ? ", \"lazy\": true" : "");
    if (program->load.setting_count > 0) {
        add(text, ", \"load\": ");
        add_settings(text, &program->load);
    }
    if (program->save.setting_count > 0) {
        add(text, ", \"save\": ");
        add_settings(text, &program->save);
    }
    add(text, ", \"steps\": [");
    for (size_t i = 0; i < program->step_count; i++) {
        add(text, i ? ", " : "");
        add_step(text, &program->steps[i]);
    }
    add(text, "]}");
}

void program_write_text(const struct program_text *program, struct writer *text) {
    /* The host may have a locale with a decimal comma. This changes only the calling thread's. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        text->failed = true;
        return;
    }
    locale_t own = uselocale(plain);
    add_program(text, program);
    uselocale(own);
    freelocale(plain);
}
