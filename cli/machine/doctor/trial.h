/* Four fixed jobs whose right results are known from arithmetic. */
#pragma once

#include <corelane.h>

enum trial_kind { TRIAL_BMM, TRIAL_SOLVE, TRIAL_ZOOM, TRIAL_SIGMOID, TRIAL_KINDS };

struct trial {
    enum trial_kind kind;
    corelane_pool *pool;
    corelane_tensor *inputs[2];
    double flop; /* of one bmm */
};

/* The operation's name. */
const char *trial_name(enum trial_kind kind);

/* These return an exit status, having printed any failure. A bmm has one product for each of the
 * pool's threads. Free the trial whether or not it was made. */
int trial_make(corelane_pool *pool, enum trial_kind kind, struct trial *trial);
void trial_free(struct trial *trial);

/* A job that fails is not right. */
int trial_check(const struct trial *trial, bool *is_right);

/* The mean time of a job, over as many as take a few hundredths of a second. */
int trial_time(const struct trial *trial, double *seconds);
