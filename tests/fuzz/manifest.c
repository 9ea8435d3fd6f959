/* Dataset manifests: CSV, TSV and JSON. */
#include "dataset/manifest_parse.h"
#include "output.h"
#include "suffixes.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    output_set_quiet(true);
    json_t *formats = json_pack("[{s[ssss]}]", "suffixes", ".nii", ".nii.gz", ".png", ".jpg");
    suffixes_learn(formats, formats);
    json_decref(formats);
    struct dataset dataset = {0};
    json_t *pipeline = json_pack("{s[s] s{ss}}", "plain", "case", "boxes", "box", "image");
    struct dataset_manifest manifest = {"manifest", "/data", size % 4 == 0 ? "training" : NULL,
                                        &dataset, pipeline};
    corelane_error err = {0};
    if (manifest_parse(&manifest, (const char *)data, size, &err))
        for (size_t i = 0; i < dataset.sample_count; i++)
            CHECK(dataset_lead(&dataset, i)->path[0]);
    else
        CHECK(err.message[0]);
    dataset_free(&dataset);
    json_decref(pipeline);
    return 0;
}
