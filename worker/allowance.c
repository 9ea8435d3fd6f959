#include "worker/allowance.h"

#include "proto/view.h"

static corelane_status map_memory(struct allowance *allowance, uint64_t scratch_bytes,
                                  corelane_error *err) {
    TRY(mappings_reach(allowance->mappings, allowance->block, &allowance->block_data, err));
    if (allowance->block.bytes > 0 && !allowance->block_data)
        return fail(err, CORELANE_INVALID, "the job names memory that it does not have");
    return scratch_resize(allowance->scratch, scratch_bytes, err);
}

corelane_status allowance_open(struct allowance *allowance, const struct dispatch *dispatch,
                               bool is_dry_run, corelane_error *err) {
    allowance->is_dry = is_dry_run;
    allowance->token = dispatch->token;
    allowance->block = dispatch->block;
    scratch_reset(allowance->scratch);
    return map_memory(allowance, dispatch->scratch_bytes, err);
}

void allowance_decline(struct allowance *allowance) {
    allowance->is_dry = true;
}

void allowance_set_aside(struct allowance *allowance, uint64_t bytes) {
    CHECK(bytes <= allowance->block.bytes);
    allowance->block.bytes -= bytes;
}

uint64_t allowance_scratch_needed(const struct allowance *allowance) {
    return allowance->scratch->peak_bytes > SCRATCH_FREE_BYTES ? allowance->scratch->peak_bytes : 0;
}

corelane_status allowance_secure(struct allowance *allowance, uint64_t block_bytes,
                                 uint64_t hoped_block_bytes, corelane_error *err) {
    bool lacks_block = block_bytes > allowance->block.bytes;
    if (allowance->is_dry ||
        (!lacks_block && allowance->scratch->peak_bytes <= allowance->scratch->bytes))
        return CORELANE_OK;
    struct needs wanted = {lacks_block ? hoped_block_bytes : block_bytes,
                           allowance_scratch_needed(allowance), 1};
    uint64_t scratch_bytes;
    allowance->is_dry =
        (lacks_block && allowance->is_block_in_use) ||
        !supply_ask(allowance->supply, allowance->token, wanted, &allowance->block, &scratch_bytes);
    return allowance->is_dry ? CORELANE_OK : map_memory(allowance, scratch_bytes, err);
}
