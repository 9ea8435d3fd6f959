#include "worker/provenance.h"

/* Cache folders store these, so fields are only ever appended. */
struct notes {
    struct notes_start start;
    double millimetres;
    struct header_fact *facts;
    size_t fact_count;
    int32_t ndim;
    corelane_box whole, valid; /* the way back holds only for a view of this shape */
    double to_original[3][4];
    const char *lost_at;
    uint64_t attachment_tag;
    struct span attachment;
    corelane_box covered;
    bool has_record;
    uint32_t changes;
    corelane_box filled;
    int32_t fill;
};

static void spatial_box_fields(struct codec *codec, corelane_box *box) {
    for (int axis = 0; axis <= SPATIAL_MAX_AXES; axis++) {
        codec_i64(codec, &box->begin[axis]);
        codec_i64(codec, &box->end[axis]);
    }
}

static void fact_fields(struct codec *codec, void *record) {
    struct header_fact *fact = record;
    struct span data = {fact->data, fact->bytes};
    codec_text(codec, &fact->name);
    codec_span(codec, &data);
    codec_u32(codec, &fact->ends_with);
    fact->data = data.data;
    fact->bytes = data.size;
}

static void notes_fields(struct codec *codec, void *record) {
    struct notes *notes = record;
    notes_start_fields(codec, &notes->start);
    codec_require(codec, notes->start.kind <= CORELANE_KIND_PLAIN);
    codec_double(codec, &notes->millimetres);
    codec_records(codec, &notes->facts, &notes->fact_count, HEADER_MAX_FACTS, fact_fields);
    codec_i32(codec, &notes->ndim);
    for (int axis = 0; axis < notes->ndim && axis < CORELANE_MAX_DIMS; axis++) {
        codec_i64(codec, &notes->whole.end[axis]);
        codec_i64(codec, &notes->valid.begin[axis]);
        codec_i64(codec, &notes->valid.end[axis]);
    }
    for (int i = 0; i < 12; i++)
        codec_double(codec, &notes->to_original[i / 4][i % 4]);
    codec_optional_text(codec, &notes->lost_at);
    codec_u64(codec, &notes->attachment_tag);
    codec_span(codec, &notes->attachment);
    spatial_box_fields(codec, &notes->covered);
    codec_bool(codec, &notes->has_record);
    codec_u32(codec, &notes->changes);
    spatial_box_fields(codec, &notes->filled);
    codec_i32(codec, &notes->fill);
    codec_require(codec, notes->fill >= 0 && notes->fill <= CORELANE_EDGE_REFLECT);
}

static bool spend(size_t *spent, size_t bytes) {
    bool fits = bytes <= NOTE_MAX_BYTES && *spent + bytes <= JOB_NOTES_BYTES;
    *spent += fits ? bytes : 0;
    return fits;
}

corelane_status provenance_write(const struct value *value, msgpack_zone *zone,
                                 struct writer *buffer, size_t *spent,
                                 struct provenance *provenance, corelane_error *err) {
    const corelane_value *facts = &value->shown.facts;
    struct header_fact room[HEADER_MAX_FACTS];
    struct notes notes = {{facts->kind, value->is_undeclared, facts->path},
                          facts->millimetres,
                          room,
                          .ndim = value_view(value)->ndim,
                          .whole = box_whole(value_view(value)),
                          .valid = facts->valid,
                          .lost_at = facts->lost_at,
                          .covered = facts->covered,
                          .has_record = facts->has_record || value->is_from_file,
                          .changes = value->changes,
                          .filled = facts->filled,
                          .fill = facts->fill};
    memcpy(notes.to_original, facts->to_original, sizeof notes.to_original);
    if (spend(spent, value->attachment.size)) {
        notes.attachment = value->attachment;
        notes.attachment_tag = value->attachment_tag;
    }
    for (size_t i = 0; i < value->header.count; i++) {
        const struct header_fact *fact = &value->header.facts[i];
        bool may_be_true = !(fact->ends_with & value->changes & ~(uint32_t)UNDONE_CHANGES);
        if (may_be_true && spend(spent, fact->bytes))
            room[notes.fact_count++] = *fact;
    }
    writer_clear(buffer);
    codec_write(buffer, notes_fields, &notes);
    const char *bytes = buffer->failed ? NULL : zone_text(zone, buffer->data, buffer->size);
    *provenance = (struct provenance){true, *facts->original, {bytes, buffer->size}};
    return bytes ? CORELANE_OK : fail_memory(err);
}

/* A Python step may have changed any value, and the number of channels. */
static void follow_python(struct notes *notes, struct value *value) {
    int64_t channels = value_view(value)->shape[0];
    value->changes |= CHANGE_VALUES | CHANGE_CONTENT | CHANGE_CHANNELS;
    notes->attachment = (struct span){0};
    if (notes->ndim == 0 || notes->whole.end[0] == channels)
        return;
    notes->valid.begin[0] = 0;
    notes->whole.end[0] = notes->valid.end[0] = channels;
}

corelane_status provenance_read(const struct provenance *provenance, msgpack_zone *zone,
                                struct value *value, struct past_kind *past, corelane_error *err) {
    struct notes notes = {0};
    if (provenance->notes.size > 0)
        TRY(codec_read(provenance->notes, zone, notes_fields, &notes, err));
    corelane_value *facts = &value->shown.facts;
    corelane_box whole = box_whole(value_view(value));
    value->has_provenance = true;
    facts->path = notes.start.path;
    facts->original = &provenance->original;
    if (provenance->change == PYTHON_GRID) {
        facts->millimetres = notes.millimetres;
        facts->lost_at = notes.lost_at ?: provenance->changed_by;
        return CORELANE_OK;
    }
    *past = (struct past_kind){notes.start.kind, notes.start.is_undeclared};
    if (provenance->change == PYTHON_VALUES)
        follow_python(&notes, value);
    if (!past->kind || notes.ndim != value_view(value)->ndim ||
        memcmp(&whole, &notes.whole, sizeof whole) != 0) {
        facts->lost_at = "a change between two jobs";
        return CORELANE_OK;
    }
    facts->millimetres = notes.millimetres;
    facts->valid = notes.valid;
    facts->covered = facts->filled = box_whole(facts->original);
    box_intersect(&facts->covered, &notes.covered, SPATIAL_MAX_AXES + 1);
    box_intersect(&facts->filled,
                  notes.fill == CORELANE_EDGE_CONSTANT ? &notes.covered : &notes.filled,
                  SPATIAL_MAX_AXES + 1);
    facts->fill = notes.fill;
    facts->has_record = notes.has_record;
    value->changes = notes.changes;
    facts->lost_at = notes.lost_at;
    memcpy(facts->to_original, notes.to_original, sizeof facts->to_original);
    value->header = (struct header){notes.facts, notes.fact_count};
    value->attachment = notes.attachment;
    value->attachment_tag = notes.attachment_tag;
    return CORELANE_OK;
}

corelane_status provenance_recall(msgpack_zone *zone, const struct value **value,
                                  corelane_error *err) {
    const corelane_view *record = &(*value)->node->view;
    if (record->dtype != CORELANE_UINT8 || record->ndim != 1)
        return CORELANE_OK;
    struct value *recalled = value_copy(zone, *value);
    struct way_back *way_back = zone_alloc(zone, 1, sizeof *way_back);
    if (!recalled || !way_back)
        return fail_memory(err);
    struct span bytes = {record->data, (size_t)record->shape[0]};
    if ((*value)->node->kind != NODE_MEMORY || !view_is_contiguous(record) ||
        codec_read(bytes, zone, way_back_fields, way_back, NULL) != CORELANE_OK ||
        !way_back->provenance.is_known)
        return fail(err, CORELANE_INVALID,
                    "'%s' is neither an image nor, in memory and unchanged, the way back of one",
                    excerpt(recalled->key).text);
    recalled->shown.view = way_back->view;
    value_start_history(recalled);
    *value = recalled;
    return provenance_read(&way_back->provenance, zone, recalled, &(struct past_kind){0}, err);
}
