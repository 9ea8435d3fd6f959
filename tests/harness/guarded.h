/* What the harness's driver needs of its guarded arrays. */
#pragma once

enum placement { PLACE_AT_END, PLACE_AT_START, PLACE_OFF_LINE, PLACEMENT_COUNT };

/* Forgets all arrays unchecked, and says where the next ones go. */
void guarded_restart(enum placement placement);

/* Ends the last case. */
void guarded_release(void);

const char *guarded_case_name(void);
