#include "client/python/inputs.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/gather.h"
#include "client/tensor.h"
#include "proto/view.h"

/* Below this, a copy costs less than a mapping and its faults. */
#define MIN_MAPPED_BYTES ((uint64_t)4 << 20)

struct input_opener {
    struct python_inputs *inputs;
    const struct dispatch *dispatch;
    struct mappings *mappings;
    msgpack_zone *zone;
};

struct private_pages {
    char *base;
    size_t bytes;
};

static void unmap_pages(void *owned) {
    struct private_pages *pages = owned;
    munmap(pages->base, pages->bytes);
    free(pages);
}

static bool map_privately(const struct mappings *mappings, struct block block,
                          const corelane_view *view, corelane_tensor **tensor) {
    uint64_t lead = block.offset % (uint64_t)sysconf(_SC_PAGESIZE);
    struct private_pages *pages = malloc(sizeof *pages);
    if (!pages)
        return false;
    pages->bytes = lead + block.bytes;
    pages->base = mmap(NULL, pages->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                       mappings->segments[block.segment].descriptor, (off_t)(block.offset - lead));
    if (pages->base == MAP_FAILED) {
        free(pages);
        return false;
    }
    if (tensor_make(view, tensor, NULL) != CORELANE_OK) {
        unmap_pages(pages);
        return false;
    }
    (*tensor)->view.data = pages->base + lead;
    (*tensor)->owned = pages;
    (*tensor)->dispose = unmap_pages;
    return true;
}

/* A page that has not been written still shows the block, and would change with it. */
static void detach(const corelane_tensor *tensor) {
    const struct private_pages *pages = tensor->owned;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < pages->bytes; at += page_bytes) {
        volatile char *byte = pages->base + at;
        *byte = *byte;
    }
}

static corelane_status copy_view(const corelane_view *view, corelane_tensor **tensor,
                                 corelane_error *err) {
    corelane_view dense = *view;
    view_set_contiguous(&dense);
    TRY(tensor_private(&dense, tensor, err));
    view_gather(view, (*tensor)->view.data);
    return CORELANE_OK;
}

/* The view's first element is at `offset` in the block. */
static corelane_status copy_shared(struct mappings *mappings, struct block block, uint64_t offset,
                                   corelane_view view, corelane_tensor **tensor,
                                   corelane_error *err) {
    int64_t low, high;
    char *base;
    view_span(&view, &low, &high);
    TRY(mappings_reach(mappings, block, &base, err));
    if (!base || offset > block.bytes || offset < (uint64_t)-low ||
        (uint64_t)high > block.bytes - offset)
        return fail(err, CORELANE_INVALID, "the job names memory that it does not hold");
    struct block own = {block.segment, block.offset + offset, (uint64_t)high};
    if (view_is_contiguous(&view) && own.bytes >= MIN_MAPPED_BYTES &&
        map_privately(mappings, own, &view, tensor))
        return CORELANE_OK;
    view.data = base + offset;
    return copy_view(&view, tensor, err);
}

static corelane_status copy_inline(corelane_view view, struct span bytes, corelane_tensor **tensor,
                                   corelane_error *err) {
    view.data = (char *)bytes.data;
    return copy_view(&view, tensor, err);
}

/* Takes the input's tensor over. */
static corelane_status add(const struct input_opener *opener, corelane_python_input input,
                           const struct provenance *provenance, corelane_error *err) {
    struct python_inputs *inputs = opener->inputs;
    struct notes_start start = {0};
    if (provenance->is_known && provenance->notes.size > 0 &&
        codec_read(provenance->notes, opener->zone, notes_start_fields, &start, NULL) ==
            CORELANE_OK)
        input.path = start.path;
    input.original = provenance->is_known ? &provenance->original : NULL;
    writer_add(&inputs->provenances, &provenance, sizeof(const struct provenance *));
    if (!inputs->provenances.failed)
        writer_add(&inputs->list, &input, sizeof input);
    if (!inputs->provenances.failed && !inputs->list.failed)
        return CORELANE_OK;
    corelane_tensor_release(input.tensor);
    return fail_memory(err);
}

static corelane_status add_sample(const struct input_opener *opener,
                                  const struct dependency *dependency, uint32_t source,
                                  corelane_error *err) {
    struct manifest manifest = {0};
    TRY(codec_read(dependency->manifest, opener->zone, manifest_fields, &manifest, err));
    for (size_t i = 0; i < manifest.output_count; i++) {
        const struct output *output = &manifest.outputs[i];
        corelane_python_input input = {output->key, source, output->patch};
        int64_t low, high;
        view_span(&output->view, &low, &high);
        if (output->place == PLACE_NONE)
            return fail(err, CORELANE_INVALID,
                        "the input '%s' is not in memory: its job wrote it to a file", output->key);
        if (output->place == PLACE_INLINE)
            TRY(copy_inline(output->view, output->bytes, &input.tensor, err));
        else
            TRY(copy_shared(opener->mappings, output->block, (uint64_t)-low, output->view,
                            &input.tensor, err));
        TRY(add(opener, input, &output->provenance, err));
    }
    return CORELANE_OK;
}

static corelane_status add_ref(const struct input_opener *opener, const struct ref *ref,
                               uint32_t source, corelane_error *err) {
    corelane_python_input input = {ref->key ?: "", source, -1};
    if (ref->kind == REF_INLINE) {
        TRY(copy_inline(ref->view, ref->bytes, &input.tensor, err));
        return add(opener, input, &ref->provenance, err);
    }
    if ((ref->kind != REF_SHARED && ref->kind != REF_SAMPLE) ||
        ref->dependency >= opener->dispatch->dependency_count)
        return fail(err, CORELANE_INVALID, "a Python job's inputs must be in memory");
    const struct dependency *dependency = &opener->dispatch->dependencies[ref->dependency];
    if (ref->kind == REF_SAMPLE)
        return add_sample(opener, dependency, source, err);
    TRY(copy_shared(opener->mappings, dependency->block, ref->offset, ref->view, &input.tensor,
                    err));
    return add(opener, input, &ref->provenance, err);
}

corelane_status python_inputs_open(struct python_inputs *inputs, const struct task *task,
                                   const struct dispatch *dispatch, struct mappings *mappings,
                                   msgpack_zone *zone, corelane_error *err) {
    const struct input_opener opener = {inputs, dispatch, mappings, zone};
    for (uint32_t i = 0; i < task->input_count; i++)
        TRY(add_ref(&opener, &task->inputs[i], i, err));
    return CORELANE_OK;
}

void python_inputs_close(struct python_inputs *inputs) {
    for (size_t i = 0; i < python_inputs_count(inputs); i++) {
        corelane_tensor *tensor = ((corelane_python_input *)inputs->list.data)[i].tensor;
        if (tensor->dispose == unmap_pages && tensor->references > 1)
            detach(tensor);
        corelane_tensor_release(tensor);
    }
    writer_clear(&inputs->list);
    writer_clear(&inputs->provenances);
}

const struct provenance *python_inputs_provenance(const struct python_inputs *inputs,
                                                  size_t index) {
    return ((const struct provenance *const *)inputs->provenances.data)[index];
}
