#include "kernels/picture/rows.h"
#include "kernels/simd/partial.h"
#include "kernels/simd/quads.h"
#include "kernels/simd/shuffle.h"

/* A vector's lanes as doubles, for the steps that Pillow takes in them. */
typedef double vwide __attribute__((vector_size(2 * VEC_BYTES)));
#define WIDE(v) __builtin_convertvector(v, vwide)
#define NARROW(v) __builtin_convertvector(v, vf32)
#define WHOLE(v) __builtin_convertvector(v, vi32)

/* Runs the statement for each vector of a row, of which the last may have fewer `lanes`. */
#define FOR_VECTORS(count, ...)                                                                    \
    do {                                                                                           \
        int64_t at = 0, lanes = F32_LANES;                                                         \
        for (; at + F32_LANES <= (count); at += F32_LANES)                                         \
            __VA_ARGS__;                                                                           \
        if ((lanes = (count)-at) > 0)                                                              \
            __VA_ARGS__;                                                                           \
    } while (0)

SIMD_INLINE vf32 get(const void *row, int64_t at, int64_t lanes) {
    return vf32_load_lanes((const float *)row + at, lanes);
}

SIMD_INLINE void put(void *row, int64_t at, int64_t lanes, vf32 v) {
    vf32_store_lanes((float *)row + at, v, lanes);
}

/* Rounded once on every set. */
SIMD_INLINE vf32 fused(vf32 a, float b, vf32 c) {
    return SIMD_HAS_FMA ? vf32_fma(a, vf32_splat(b), c) : NARROW(WIDE(a) * (double)b + WIDE(c));
}

SIMD_INLINE vf32 held(vf32 x, float white) {
    return vf32_min(vf32_splat(white), vf32_max(vf32_splat(0), x));
}

SIMD_INLINE vf32 blended(struct tone tone, vf32 x, vf32 other) {
    float share = (float)tone.factor, rest = (float)(1 - tone.factor);
    return held(tone.backend == BACKEND_PILLOW ? other + share * (x - other)
                : tone.backend == BACKEND_V1   ? share * x + rest * other
                                               : fused(other, rest, share * x),
                tone.white);
}

static void blend(const double *constants, const void *x, const void *y, void *out, int64_t count) {
    (void)y;
    struct tone tone = tone_of_blend(constants);
    vf32 other = vf32_splat((float)constants[BLEND_OTHER]);
    FOR_VECTORS(count, put(out, at, lanes, blended(tone, get(x, at, lanes), other)));
}

SIMD_INLINE vf32 solarized(vf32 x, float threshold, float white) {
    return vf32_select(x >= threshold, white - x, x);
}

static void solarize(const double *constants, const void *x, const void *y, void *out,
                     int64_t count) {
    (void)y;
    float threshold = (float)constants[SOLARIZE_THRESHOLD],
          white = (float)constants[SOLARIZE_WHITE];
    FOR_VECTORS(count, put(out, at, lanes, solarized(get(x, at, lanes), threshold, white)));
}

SIMD_INLINE vf32 posterized(vf32 x, float scale, float top, float step) {
    vf32 level = held(x * scale, top);
    return vf32_select(level >= 0, vf32_floor(level), level) * step;
}

static void posterize(const double *constants, const void *x, const void *y, void *out,
                      int64_t count) {
    (void)y;
    float scale = (float)constants[POSTERIZE_SCALE], top = (float)constants[POSTERIZE_TOP];
    float step = (float)constants[POSTERIZE_STEP];
    FOR_VECTORS(count, put(out, at, lanes, posterized(get(x, at, lanes), scale, top, step)));
}

/* Each sixteenth of the table answers for its own levels, and gives 0 for the others. */
static void look_up(const double *constants, const void *x, const void *y, void *out,
                    int64_t count) {
    const uint8_t *from = x;
    int64_t at = 0;
#if SIMD_HAS_PICK
    vlanes parts[LEVELS / 16];
    for (int64_t part = 0; part < LEVELS / 16; part++)
        parts[part] = lanes_load((const uint8_t *)constants + 16 * part, 0);
    for (const int width = LANES_BYTES; at + width <= count; at += width) {
        vlanes levels = lanes_load(from + at, 16), low = levels & 15, high = levels >> 4,
               found = {0};
#pragma GCC unroll 16
        for (int part = 0; part < LEVELS / 16; part++)
            found |= lanes_pick(parts[part], low) & (vlanes)(high == (uint8_t)part);
        lanes_store((uint8_t *)out + at, found);
    }
#endif
    picture_kernels_plain.look_up(constants, from + at, y, (uint8_t *)out + at, count - at);
}

/* ---- Across a pixel's colours ---- */

struct colours {
    vf32 r, g, b;
};

SIMD_INLINE struct colours get_colours(const float *const in[3], int64_t at, int64_t lanes) {
    return (struct colours){get(in[0], at, lanes), get(in[1], at, lanes), get(in[2], at, lanes)};
}

SIMD_INLINE void put_colours(float *const out[3], int64_t at, int64_t lanes, struct colours c) {
    put(out[0], at, lanes, c.r);
    put(out[1], at, lanes, c.g);
    put(out[2], at, lanes, c.b);
}

SIMD_INLINE vf32 gray_of(struct tone tone, struct colours c) {
    vf32 gray = tone.backend == BACKEND_PILLOW
                    ? (c.r * 19595 + c.g * 38470 + c.b * 7471 + 0x8000) * 0x1p-16F
                : tone.backend == BACKEND_V1
                    ? 0.2989F * c.r + 0.587F * c.g + 0.114F * c.b
                    : fused(c.b, 0.114F, fused(c.g, 0.587F, 0.2989F * c.r));
    return tone.white > 1 ? NARROW(WHOLE(gray)) : gray;
}

static void gray(const struct tone *given, const float *const in[3], float *const out[3],
                 int64_t count) {
    struct tone tone = *given;
    FOR_VECTORS(count, put(out[0], at, lanes, gray_of(tone, get_colours(in, at, lanes))));
}

SIMD_INLINE struct colours saturated(struct tone tone, struct colours c) {
    vf32 other = gray_of(tone, c);
    return (struct colours){blended(tone, c.r, other), blended(tone, c.g, other),
                            blended(tone, c.b, other)};
}

static void saturate(const struct tone *given, const float *const in[3], float *const out[3],
                     int64_t count) {
    struct tone tone = *given;
    FOR_VECTORS(count, put_colours(out, at, lanes, saturated(tone, get_colours(in, at, lanes))));
}

/* A pixel's hue, in sixths of the circle, is base + plus - minus. */
struct hsv {
    vf32 base, plus, minus, s, v;
};

SIMD_INLINE struct hsv to_hsv(struct colours c) {
    vf32 high = vf32_max(vf32_max(c.r, c.g), c.b), one = vf32_splat(1);
    vf32 range = high - vf32_min(vf32_min(c.r, c.g), c.b);
    vi32 is_red = c.r == high, is_green = c.g == high, is_gray = range == 0;
    vf32 plus = vf32_select(is_red, c.b, vf32_select(is_green, c.r, c.g));
    vf32 minus = vf32_select(is_red, c.g, vf32_select(is_green, c.b, c.r));
    vf32 divisor = vf32_select(is_gray, one, range);
    return (struct hsv){vf32_select(is_red, 0 * one, vf32_select(is_green, 2 * one, 4 * one)),
                        (high - plus) / divisor, (high - minus) / divisor,
                        range / vf32_select(is_gray, one, high), high};
}

SIMD_INLINE struct colours in_sector(vi32 sector, vf32 v, vf32 p, vf32 q, vf32 t) {
    vi32 is_1 = sector == 1, is_2 = sector == 2, is_3 = sector == 3, is_4 = sector == 4;
    vi32 is_5 = sector == 5;
    return (struct colours){
        vf32_select(is_1, q, vf32_select(is_2 | is_3, p, vf32_select(is_4, t, v))),
        vf32_select(is_1 | is_2, v, vf32_select(is_3, q, vf32_select(is_4 | is_5, p, t))),
        vf32_select(is_2, t, vf32_select(is_3 | is_4, v, vf32_select(is_5, q, p)))};
}

SIMD_INLINE struct colours turned_like_pillow(struct tone tone, struct colours c) {
    struct hsv hsv = to_hsv(c);
    vwide circle = WIDE(NARROW(WIDE(hsv.base) + WIDE(hsv.plus) - WIDE(hsv.minus))) / 6 + 1;
    vf32 hue = NARROW(circle - WIDE(WHOLE(circle)));
    vwide turned = WIDE(((WHOLE(WIDE(hue) * 255) + hue_steps(&tone)) & 255) * 6) / 255;
    vf32 s = NARROW(WHOLE(WIDE(hsv.s) * 255)) / 255, f = NARROW(turned - WIDE(WHOLE(turned)));
    vwide v = WIDE(hsv.v);
    return in_sector(WHOLE(turned), hsv.v, NARROW(WHOLE(v * (1 - WIDE(s)) + 0.5)),
                     NARROW(WHOLE(v * (1 - WIDE(s * f)) + 0.5)),
                     NARROW(WHOLE(v * (1 - WIDE(s) * (1 - WIDE(f))) + 0.5)));
}

SIMD_INLINE struct colours turned_like_torch(struct tone tone, struct colours c) {
    bool is_v1 = tone.backend == BACKEND_V1;
    float white = tone.white, part = 1 / white, back = white > 1 ? 255.999F : 1;
    struct hsv hsv = to_hsv(is_v1 ? (struct colours){c.r / white, c.g / white, c.b / white}
                                  : (struct colours){c.r * part, c.g * part, c.b * part});
    vf32 sixths = hsv.base + hsv.plus - hsv.minus, s = hsv.s, v = hsv.v;
    vf32 hue = (is_v1 ? sixths / 6 : sixths * (1 / 6.0F)) + 1;
    hue = hue - vf32_floor(hue) + (float)tone.factor;
    vf32 turned = (hue - vf32_floor(hue)) * 6, f = turned - vf32_floor(turned);
    return in_sector(WHOLE(turned), v * back, held(v * (1 - s), 1) * back,
                     held(v * (1 - s * f), 1) * back,
                     held(v * (is_v1 ? 1 - s * (1 - f) : s * f + (1 - s)), 1) * back);
}

static void turn_hue(const struct tone *given, const float *const in[3], float *const out[3],
                     int64_t count) {
    struct tone tone = *given;
    for (int64_t at = 0; at < count; at += F32_LANES) {
        int64_t lanes = count - at < F32_LANES ? count - at : F32_LANES;
        struct colours c = get_colours(in, at, lanes);
        put_colours(out, at, lanes,
                    tone.backend == BACKEND_PILLOW ? turned_like_pillow(tone, c)
                                                   : turned_like_torch(tone, c));
    }
}

/* ---- Across rows ---- */

SIMD_INLINE vf32 sharpened(struct tone tone, const float *const rows[3], int64_t at,
                           int64_t lanes) {
    vf32 x = get(rows[1], at, lanes), sum = 4 * x;
    for (int row = 0; row < 3; row++)
        sum += get(rows[row], at - 1, lanes) + get(rows[row], at, lanes) +
               get(rows[row], at + 1, lanes);
    vf32 blur = tone.white > 1 ? NARROW(WHOLE(sum * (1 / 13.0F) + 0.5F)) : sum * (1 / 13.0F);
    return tone.backend == BACKEND_V2
               ? held(fused(blur - x, (float)(1 - tone.factor), x), tone.white)
               : blended(tone, x, blur);
}

static void sharpen(const struct tone *given, const float *const rows[3], float *out,
                    int64_t count) {
    struct tone tone = *given;
    FOR_VECTORS(count, put(out, at, lanes, sharpened(tone, rows, at, lanes)));
}

SIMD_INLINE vf32 joined(vf32 high, vf32 low, int bits) {
    vi32 sum = WHOLE(high) * (1 << LOW_PART_BITS) + WHOLE(low) + (1 << (bits - 1));
    return held(NARROW(sum >> bits), 255);
}

static void join_parts(const float *high, const float *low, int bits, float *out, int64_t count) {
    FOR_VECTORS(count,
                put(out, at, lanes, joined(get(high, at, lanes), get(low, at, lanes), bits)));
}

const struct picture_kernels SIMD_NAME(picture_kernels) = {
    blend, solarize, posterize, look_up, gray, saturate, turn_hue, sharpen, join_parts,
};
