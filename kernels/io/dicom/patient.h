/* People type a series' description, and some put the patient in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the element holds one of the patient's names or identifiers. */
bool patient_has_tag(uint32_t tag);

/* Stars the words of that element's `value` out of `text`, and the start of one that a text of the
 * greatest length ends in. */
void patient_withhold(char *text, uint32_t tag, const char *value);
