#include "kernels/io/dicom/patient.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#define SEPARATORS "^=\\ ,"
#define JOINERS "-_.'/" /* between the parts of one word, as in Smith-Jones */
#define MIN_LETTERS 2
/* A shorter word, such as Li, is withheld only where it stands alone. */
#define MIN_LETTERS_WITHIN_WORDS 3

enum { TAG_NAME = 0x00100010, TAG_IDENTIFIER = 0x00100020 };

static bool is_name(uint32_t tag) {
    /* The name, other names, the name at birth, and the mother's. */
    return tag == TAG_NAME || tag == 0x00101001 || tag == 0x00101005 || tag == 0x00101060;
}

bool patient_has_tag(uint32_t tag) {
    /* The identifier, other identifiers, and the medical record's locator. */
    return is_name(tag) || tag == TAG_IDENTIFIER || tag == 0x00101000 || tag == 0x00101090;
}

/* A name may end in separators for the parts that it lacks. */
static uint32_t checksum(const char *value) {
    size_t length = strlen(value);
    while (length > 0 && strchr(SEPARATORS, value[length - 1]))
        length--;
    return (uint32_t)crc32_z(0, (const Bytef *)value, length);
}

void patient_note(struct patient *patient, uint32_t tag, const char *value) {
    if (tag == TAG_NAME)
        patient->name = checksum(value);
    if (tag == TAG_IDENTIFIER)
        patient->identifier = checksum(value);
}

bool patients_differ(struct patient a, struct patient b) {
    return (a.name && b.name && a.name != b.name) ||
           (a.identifier && b.identifier && a.identifier != b.identifier);
}

/* An accented capital also differs from its small letter in this bit, in Latin-1 and in UTF-8. */
static int fold_case(char letter) {
    return letter & 0x80 ? letter | 0x20 : tolower(letter);
}

static bool is_letter(char letter) {
    return letter & 0x80 || isalnum(letter);
}

static void withhold_word(char *text, size_t max_length, const char *word, size_t length) {
    for (char *at = text; length >= MIN_LETTERS && *at; at++) {
        size_t same = 0;
        while (same < length && fold_case(at[same]) == fold_case(word[same]))
            same++;
        bool is_alone = (at == text || !is_letter(at[-1])) && !is_letter(at[same]);
        bool is_cut = !at[same] && at + same == text + max_length;
        if ((same == length || is_cut) && (same >= MIN_LETTERS_WITHIN_WORDS || is_alone))
            memset(at, '*', same);
    }
}

void patient_withhold(char *text, size_t max_length, uint32_t tag, const char *value) {
    for (const char *word = value; *(word += strspn(word, SEPARATORS));
         word += strcspn(word, SEPARATORS))
        withhold_word(text, max_length, word, strcspn(word, SEPARATORS));
    /* Of an identifier such as LUNG-0417, only a part with digits tells who it is. */
    for (const char *part = value; *(part += strspn(part, SEPARATORS JOINERS));
         part += strcspn(part, SEPARATORS JOINERS)) {
        size_t length = strcspn(part, SEPARATORS JOINERS);
        if (is_name(tag) || strcspn(part, "0123456789") < length)
            withhold_word(text, max_length, part, length);
    }
}
