#include <math.h>

#include "kernels/picture/rows.h"

static float held(float x, float white) {
    return x < 0 ? 0 : x > white ? white : x;
}

static float blended(const struct tone *tone, float x, float other) {
    float share = (float)tone->factor, rest = (float)(1 - tone->factor);
    return held(tone->backend == BACKEND_PILLOW ? other + share * (x - other)
                : tone->backend == BACKEND_V1   ? share * x + rest * other
                                                : fmaf(other, rest, share * x),
                tone->white);
}

static void blend(const double *constants, const void *x, const void *y, void *out, int64_t count) {
    (void)y;
    struct tone tone = tone_of_blend(constants);
    for (int64_t i = 0; i < count; i++)
        ((float *)out)[i] = blended(&tone, ((const float *)x)[i], (float)constants[BLEND_OTHER]);
}

static void solarize(const double *constants, const void *x, const void *y, void *out,
                     int64_t count) {
    (void)y;
    for (int64_t i = 0; i < count; i++) {
        float value = ((const float *)x)[i];
        bool is_turned = value >= (float)constants[SOLARIZE_THRESHOLD];
        ((float *)out)[i] = is_turned ? (float)constants[SOLARIZE_WHITE] - value : value;
    }
}

static void posterize(const double *constants, const void *x, const void *y, void *out,
                      int64_t count) {
    (void)y;
    for (int64_t i = 0; i < count; i++) {
        float level = held(((const float *)x)[i] * (float)constants[POSTERIZE_SCALE],
                           (float)constants[POSTERIZE_TOP]);
        ((float *)out)[i] = floorf(level) * (float)constants[POSTERIZE_STEP];
    }
}

static void look_up(const double *constants, const void *x, const void *y, void *out,
                    int64_t count) {
    (void)y;
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = ((const uint8_t *)constants)[((const uint8_t *)x)[i]];
}

static float gray_of(const struct tone *tone, float r, float g, float b) {
    if (tone->backend == BACKEND_PILLOW)
        return (float)(((int)r * 19595 + (int)g * 38470 + (int)b * 7471 + 0x8000) >> 16);
    float gray = tone->backend == BACKEND_V1 ? 0.2989F * r + 0.587F * g + 0.114F * b
                                             : fmaf(b, 0.114F, fmaf(g, 0.587F, 0.2989F * r));
    return tone->white > 1 ? floorf(gray) : gray;
}

static void gray(const struct tone *tone, const float *const in[3], float *const out[3],
                 int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[0][i] = gray_of(tone, in[0][i], in[1][i], in[2][i]);
}

static void saturate(const struct tone *tone, const float *const in[3], float *const out[3],
                     int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        float other = gray_of(tone, in[0][i], in[1][i], in[2][i]);
        for (int c = 0; c < 3; c++)
            out[c][i] = blended(tone, in[c][i], other);
    }
}

/* In each sixth of the circle, which of v, p, q and t are red, green and blue. */
static const int sectors[6][3] = {{0, 3, 1}, {2, 0, 1}, {1, 0, 3}, {1, 2, 0}, {3, 1, 0}, {0, 1, 2}};

static void turn_like_pillow(const struct tone *tone, float rgb[3]) {
    float high = fmaxf(fmaxf(rgb[0], rgb[1]), rgb[2]);
    float range = high - fminf(fminf(rgb[0], rgb[1]), rgb[2]);
    if (range == 0)
        return;
    float r = (high - rgb[0]) / range, g = (high - rgb[1]) / range, b = (high - rgb[2]) / range;
    float sixths = rgb[0] == high ? b - g : (float)(rgb[1] == high ? 2.0 + r - b : 4.0 + g - r);
    float hue = (float)fmod(sixths / 6.0 + 1, 1);
    double turned = (((int32_t)(hue * 255.0) + hue_steps(tone)) & 255) * 6.0 / 255;
    float s = (float)((int32_t)(range / high * 255.0) / 255.0), f = (float)(turned - floor(turned));
    const double levels[] = {high, high * (1.0 - s), high * (1.0 - s * f),
                             high * (1.0 - s * (1.0 - f))};
    for (int c = 0; c < 3; c++)
        rgb[c] = (float)floor(levels[sectors[(int)turned % 6][c]] + 0.5);
}

static void turn_like_torch(const struct tone *tone, float rgb[3]) {
    bool is_v1 = tone->backend == BACKEND_V1;
    for (int c = 0; c < 3; c++)
        rgb[c] = is_v1 ? rgb[c] / tone->white : rgb[c] * (1 / tone->white);
    float high = fmaxf(fmaxf(rgb[0], rgb[1]), rgb[2]);
    float range = high - fminf(fminf(rgb[0], rgb[1]), rgb[2]), divisor = range == 0 ? 1 : range;
    float r = (high - rgb[0]) / divisor, g = (high - rgb[1]) / divisor;
    float b = (high - rgb[2]) / divisor, s = range / (range == 0 ? 1 : high);
    float sixths = rgb[0] == high ? b - g : rgb[1] == high ? 2 + r - b : 4 + g - r;
    float hue = fmodf((is_v1 ? sixths / 6 : sixths * (1 / 6.0F)) + 1, 1) + (float)tone->factor;
    float turned = (hue - floorf(hue)) * 6, f = turned - floorf(turned);
    float levels[] = {high, high * (1 - s), high * (1 - s * f),
                      high * (is_v1 ? 1 - s * (1 - f) : s * f + (1 - s))};
    for (int i = 1; i < 4; i++)
        levels[i] = held(levels[i], 1);
    int sector = turned >= 1 && turned < 6 ? (int)turned : 0;
    for (int c = 0; c < 3; c++)
        rgb[c] = levels[sectors[sector][c]] * (tone->white > 1 ? 255.999F : 1);
}

static void turn_hue(const struct tone *tone, const float *const in[3], float *const out[3],
                     int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        float rgb[] = {in[0][i], in[1][i], in[2][i]};
        (tone->backend == BACKEND_PILLOW ? turn_like_pillow : turn_like_torch)(tone, rgb);
        for (int c = 0; c < 3; c++)
            out[c][i] = rgb[c];
    }
}

static void sharpen(const struct tone *tone, const float *const rows[3], float *out,
                    int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        float x = rows[1][i], sum = 4 * x;
        for (int row = 0; row < 3; row++)
            sum += rows[row][i - 1] + rows[row][i] + rows[row][i + 1];
        float blur = tone->white > 1 ? floorf(sum * (1 / 13.0F) + 0.5F) : sum * (1 / 13.0F);
        out[i] = tone->backend == BACKEND_V2
                     ? held(fmaf(blur - x, (float)(1 - tone->factor), x), tone->white)
                     : blended(tone, x, blur);
    }
}

static void join_parts(const float *high, const float *low, int bits, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double sum = ldexp(high[i], LOW_PART_BITS) + low[i];
        out[i] = held((float)floor(ldexp(sum, -bits) + 0.5), 255);
    }
}

const struct picture_kernels picture_kernels_plain = {
    blend, solarize, posterize, look_up, gray, saturate, turn_hue, sharpen, join_parts,
};
