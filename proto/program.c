#include "proto/program.h"

static void literal_fields(struct codec *codec, void *record) {
    struct literal *literal = record;
    codec_enum(codec, &literal->kind, LITERAL_STEP);
    switch (literal->kind) {
    case LITERAL_NULL:
        break;
    case LITERAL_BOOL:
    case LITERAL_INTEGER:
        codec_i64(codec, &literal->integer);
        break;
    case LITERAL_NUMBER:
        codec_double(codec, &literal->number);
        break;
    case LITERAL_TEXT:
        codec_text(codec, &literal->text);
        break;
    case LITERAL_LIST:
        codec_records(codec, &literal->items, &literal->count, MAX_LITERAL_ITEMS, literal_fields);
        break;
    case LITERAL_STEP:
        codec_records(codec, &literal->step, &literal->count, 1, step_text_fields);
        codec_require(codec, literal->count == 1);
        break;
    }
}

static void position_fields(struct codec *codec, struct position *position) {
    codec_u32(codec, &position->line);
    codec_u32(codec, &position->column);
}

static void setting_fields(struct codec *codec, void *record) {
    struct setting *setting = record;
    codec_optional_text(codec, &setting->name);
    position_fields(codec, &setting->position);
    codec_record(codec, literal_fields, &setting->value);
}

void step_text_fields(struct codec *codec, void *record) {
    struct step_text *step = record;
    codec_text(codec, &step->operation);
    position_fields(codec, &step->position);
    codec_records(codec, &step->settings, &step->setting_count, MAX_SETTINGS, setting_fields);
}

static void follower_fields(struct codec *codec, void *record) {
    struct follower *follower = record;
    codec_text(codec, &follower->key);
    codec_text(codec, &follower->image);
}

void program_text_fields(struct codec *codec, void *record) {
    struct program_text *program = record;
    codec_optional_text(codec, &program->name);
    codec_bool(codec, &program->is_single);
    codec_values(codec, &program->labels, &program->label_count, MAX_KEYS, codec_text_item);
    codec_record(codec, step_text_fields, &program->load);
    codec_record(codec, step_text_fields, &program->save);
    codec_records(codec, &program->steps, &program->step_count, MAX_STEPS + 1, step_text_fields);
    codec_require(codec, !program->is_single || program->step_count == 1);
    codec_values(codec, &program->plain, &program->plain_count, MAX_KEYS, codec_text_item);
    codec_records(codec, &program->points, &program->points_count, MAX_KEYS, follower_fields);
    codec_records(codec, &program->boxes, &program->boxes_count, MAX_KEYS, follower_fields);
    codec_bool(codec, &program->is_lazy);
}
