#include "client/yaml/typing.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "proto/error.h"

static const struct mark {
    const char *text, *advice;
    bool acts_later; /* it may be the cause of a fault in a later line */
    bool is_foreign; /* YAML takes it for a letter */
} marks[] = {
    {"```", "a Markdown fence; remove the lines with ```", true},
    {"~~~", "a Markdown fence; remove the lines with ~~~", true},
    {"\u00a0", "a no-break space; replace it with a plain one", true, true},
    {"\u202f", "a no-break space; replace it with a plain one", true, true},
    {"\u3000", "a full-width space; replace it with plain ones", true, true},
    {"\u200b", "a zero-width space; remove it", true, true},
    {"\u201c", "curly quotes; replace them with plain ones", true, true},
    {"\u2018", "curly quotes; replace them with plain ones", true, true},
    {"\u2013", "a long dash; replace it with -", true, true},
    {"\u2212", "a typeset minus; replace it with -", true, true},
    {"\t", "a tab; indent with spaces, not tabs"},
    {"// ", "a comment with //; start it with # instead", true},
    {":[", "a bracket right after a colon; put a space after the colon"},
    {":{", "a brace right after a colon; put a space after the colon"},
};

/* Where the line ends, or its comment starts. */
static const char *code_end(const char *line, const char *end) {
    const char *at = line;
    while (at < end && *at != '\n' && !(*at == '#' && (at == line || at[-1] == ' ')))
        at++;
    return at;
}

struct typing_hint typing_explain(struct span text, size_t first, size_t last) {
    struct typing_hint hint = {""};
    const char *line = (const char *)text.data, *end = line + text.size;
    for (size_t number = 0; line < end && number <= last; number++) {
        size_t length = (size_t)(code_end(line, end) - line);
        for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
            if ((mark->acts_later || number == first || number == last) &&
                memmem(line, length, mark->text, strlen(mark->text))) {
                snprintf(hint.text, sizeof hint.text, "; line %zu has %s", number + 1,
                         mark->advice);
                return hint;
            }
        }
        const char *next = memchr(line, '\n', (size_t)(end - line));
        line = next ? next + 1 : end;
    }
    return hint;
}

static bool is_letter(char byte) {
    return (byte & 0x80) || isalnum((unsigned char)byte);
}

/* Between two letters, such a mark may be meant. */
const char *typing_check_word(const char *word) {
    for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
        size_t length = strlen(mark->text);
        for (const char *at = word; mark->is_foreign && (at = strstr(at, mark->text)); at += length)
            if (at == word || !is_letter(at[-1]) || !is_letter(at[length]))
                return mark->advice;
    }
    return NULL;
}
