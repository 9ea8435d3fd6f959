#include <math.h>
#include <string.h>

#include "kernels/post/rows.h"

static void softmax(const float *const *in, float *const *out, int64_t channels, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        float greatest = in[0][i], sum = 0;
        for (int64_t c = 1; c < channels; c++)
            greatest = fmaxf(greatest, in[c][i]);
        for (int64_t c = 0; c < channels; c++) {
            float below = in[c][i] - greatest;
            sum += out[c][i] = below < SOFTMAX_CUTOFF ? 0 : expf(below);
        }
        for (int64_t c = 0; c < channels; c++)
            out[c][i] /= sum;
    }
}

static int64_t find_changes(const void *values, int size, int64_t count, int32_t *places) {
    const char *bytes = values;
    int64_t found = 0;
    for (int64_t i = 1; i < count; i++)
        if (memcmp(bytes + i * size, bytes + (i - 1) * size, (size_t)size) != 0)
            places[found++] = (int32_t)i;
    return found;
}

static void vote(const float *const *rows, int64_t row_count, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int32_t winner = 0, most = 0;
        for (int64_t row = 0; row < row_count; row++) {
            int32_t own = (int32_t)rows[row][i], votes = 0;
            for (int64_t other = 0; other < row_count; other++)
                votes += (int32_t)rows[other][i] == own;
            if (votes > most || (votes == most && own < winner)) {
                winner = own;
                most = votes;
            }
        }
        out[i] = (float)winner;
    }
}

const struct post_kernels post_kernels_plain = {softmax, find_changes, vote};
