#include "kernels/io/units.h"

#include <string.h>
#include <strings.h>

#include "proto/error.h"

/* Each unit's first name is its usual short one, and the second is OME-Zarr's. */
static const struct {
    double millimetres;
    const char *names[8];
} units[] = {
    {1, {"mm", "millimeter", "millimetre"}},
    {1e-3, {"um", "micrometer", "micron", "micrometre", "µm", "μm", "\xb5m", "\\u00B5m"}},
    {1e-6, {"nm", "nanometer", "nanometre"}},
    {1e-7, {"angstrom", "angstrom", "Å", "\\u00C5"}},
    {1e-9, {"pm", "picometer", "picometre"}},
    {10, {"cm", "centimeter", "centimetre"}},
    {100, {"dm", "decimeter", "decimetre"}},
    {1e3, {"m", "meter", "metre"}},
    {1e6, {"km", "kilometer", "kilometre"}},
    {25.4, {"inch", "inch", "in", "inches"}},
    {304.8, {"ft", "foot", "feet"}},
};

double unit_millimetres(const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++) {
            const char *known = units[i].names[j];
            bool is_plural = length > 4 && length == strlen(known) + 1 && name[length - 1] == 's';
            if (is_plural ? strncasecmp(name, known, length - 1) == 0 : !strcasecmp(name, known))
                return units[i].millimetres;
        }
    }
    return 0;
}

static const char *find_unit_name(double millimetres, int place) {
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].millimetres == millimetres)
            return units[i].names[place];
    return NULL;
}

const char *unit_name(double millimetres) {
    return find_unit_name(millimetres, 0);
}

const char *unit_full_name(double millimetres) {
    return find_unit_name(millimetres, 1);
}
