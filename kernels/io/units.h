/* Units of length, as headers spell them. */
#pragma once

/* The millimetres in a unit of length such as "micron" or "nm"; 0 for any other text. */
double unit_millimetres(const char *name);

/* Such a unit's name in ASCII, as "um" and as "micrometer"; or NULL if it has none. */
const char *unit_name(double millimetres);
const char *unit_full_name(double millimetres);
