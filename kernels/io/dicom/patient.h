/* The patient's names and identifiers. They tell two patients' files apart, and are never shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Checksums of the name and of the identifier. Each is 0 if the file has none. */
struct patient {
    uint32_t name, identifier;
};

/* Whether the element holds one of the patient's names or identifiers. */
bool patient_has_tag(uint32_t tag);

/* Takes the `value` of such an element from the file's top level. */
void patient_note(struct patient *patient, uint32_t tag, const char *value);

/* What only one of the two states is no difference. */
bool patients_differ(struct patient a, struct patient b);

/* People type a series' description, and some put the patient in it. This stars the words of such
 * an element's `value` out of `text`. If `text` was cut at `max_length` characters in the middle of
 * such a word, it stars that part too. */
void patient_withhold(char *text, size_t max_length, uint32_t tag, const char *value);
