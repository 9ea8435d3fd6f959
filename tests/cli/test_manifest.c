/* Manifests as people, spreadsheets and other tools save them. */
#include <string.h>

#include "dataset/manifest_parse.h"
#include "drive.h"
#include "suffixes.h"

/* Each sample as "key=path key=path;", or the error. */
static const char *parse_bytes(const char *bytes, size_t count, const char *section) {
    struct dataset dataset = {0};
    struct dataset_manifest manifest = {"m", "d", section, &dataset};
    corelane_error err;
    const char *text = "";
    bool is_valid = manifest_parse(&manifest, bytes, count, &err);
    for (size_t i = 0; is_valid && i < dataset.sample_count; i++) {
        const struct sample_input *inputs = dataset.inputs + dataset.samples[i].first;
        for (size_t j = 0; j < dataset.samples[i].count; j++)
            text = format("%s%s%s=%s", text, j ? " " : "", dataset.keys[inputs[j].slot.key].name,
                          inputs[j].path);
        text = format("%s;", text);
    }
    dataset_free(&dataset);
    return is_valid ? text : format("%s", err.message);
}

static const char *parse(const char *text) {
    return parse_bytes(text, strlen(text), NULL);
}

static void spreadsheet_habits_read_like_the_clean_file(void **state) {
    (void)state;
    const char *const forms[] = {
        "image,label\na.nii,b.nii\nc.nii,/e.nii\n",
        "\xef\xbb\xbfimage,label\r\na.nii,b.nii\r\nc.nii,/e.nii",
        "image,label\ra.nii,b.nii\rc.nii,/e.nii\r",
        "image\tlabel\na.nii\tb.nii\nc.nii\t/e.nii\n",
        "sep=;\nImage;LABEL\na.nii;b.nii\n;\n\nc.nii;/e.nii\n;\n",
        "Scans, second batch, all sites;;\n\nimage;label;dose\na.nii;b.nii;1,5\nc.nii;/e.nii;2,5\n",
        "\"image\",\"label\"\n\"a.nii\",\"b.nii\"\n\"./c.nii\",\"/e.nii\"\n",
        " image , label \n a.nii ,\xc2\xa0"
        "b.nii\nc.nii,/e.nii,\n",
        ",id,image,note,label\n0,7,a.nii,\"two\nlines, \"\"quoted\"\"\",b.nii\n1,8,c.nii,,/e.nii\n",
        "# made by a "
        "script\nimage,label\na.nii,b.nii\nimage,label\n#x.nii,y.nii\nc.nii,/e.nii\nTotal,2\n",
        "id,image,label\n#1,a.nii,b.nii\n#2,c.nii,/e.nii\n",
        "\xef\xbb\xbf[{\"image\": \"a.nii\", \"label\": \"b.nii\", \"age\": 3, \"site\": "
        "\"x\"},\r\n {\"Label\": \"/e.nii\", \"Image\": \"c.nii\"}]",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        assert_string_equal(parse(forms[i]),
                            "image=d/a.nii label=d/b.nii;image=d/c.nii label=/e.nii;");
}

static void windows_encodings_give_utf8_names(void **state) {
    (void)state;
    const char utf16[] = "\xff\xfei\0m\0a\0g\0e\0\n\0\xe9\0.\0p\0n\0g\0";
    assert_string_equal(parse_bytes(utf16, sizeof utf16 - 1, NULL), "image=d/\xc3\xa9.png;");
    assert_string_equal(parse("image\n\xe9.png"), "image=d/\xc3\xa9.png;");
}

static void numbered_columns_stack_in_numerical_order(void **state) {
    (void)state;
    assert_string_equal(parse("image.10,label,image.2\nb.nii,l.nii,a.nii"),
                        "image=d/a.nii image=d/b.nii label=d/l.nii;");
    assert_string_equal(parse("[{\"image\": [\"b.nii\", \"a.nii\"]}]"),
                        "image=d/b.nii image=d/a.nii;");
}

static void a_plain_list_needs_no_header(void **state) {
    (void)state;
    assert_string_equal(parse("a.nii\nb c.nii\n"), "image=d/a.nii;image=d/b c.nii;");
    assert_string_equal(parse("[\"a.nii\", \"b.nii\"]"), "image=d/a.nii;image=d/b.nii;");
    assert_string_equal(parse("path,label\na.png,0\nb.png,1\n"), "path=d/a.png;path=d/b.png;");
}

static void a_decathlon_file_gives_its_sections(void **state) {
    (void)state;
    const char *text =
        "{\"name\": \"Spleen\", \"labels\": {\"0\": \"background\"}, \"authors\": [\"x\"], "
        "\"numTest\": 1,"
        "\"training\": [{\"image\": \"./imagesTr/a.nii.gz\", \"label\": \"./labelsTr/a.nii.gz\"}],"
        "\"test\": [\"./imagesTs/b.nii.gz\"]}";
    assert_string_equal(
        parse(text),
        "image=d/imagesTr/a.nii.gz label=d/labelsTr/a.nii.gz;image=d/imagesTs/b.nii.gz;");
    assert_string_equal(parse_bytes(text, strlen(text), "test"), "image=d/imagesTs/b.nii.gz;");
    assert_string_equal(parse_bytes(text, strlen(text), "val"),
                        "m has no section 'val'; it has: training, test");
}

static void an_unclear_manifest_is_refused_with_its_line(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"", "m lists no image files"},
        {"image,label\n", "m lists no image files"},
        {"a.nii,b.nii\n", "m:1: several columns of files need a header"},
        {"image\na.nii\nb.nii,c.nii\nd.nii,e.nii", "m:3: 'c.nii' is in column 2"},
        {"image,label\n\na.nii,b.nii\n,c.nii\n", "m:4: the cell for 'image' is empty"},
        {"image.0,image.1\na.nii,b.nii\nc.nii,\n", "m:3: the cell for 'image.1' is empty"},
        {"image,Image\na.nii,b.nii\n", "m:2: the key 'image' is given twice"},
        {"image\na.nii\n\"b.nii\nc.nii\n", "m:3: a quote"},
        {"[\"a.nii\",\n 3]", "m: [1]: 'image' must be a path"},
        {"[{\"image\": \"a.nii\"},\n{]", "m:2:2:"},
        {"{\"channel_names\": {}}", "m has no list of image files"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strstr(parse(cases[i][0]), cases[i][1]))
            fail_test("expected \"%s\", but got: %s", cases[i][1], parse(cases[i][0]));
    require(strstr(parse_bytes("PK\3\4\0\0", 6, NULL), "is not text"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spreadsheet_habits_read_like_the_clean_file),
        cmocka_unit_test(windows_encodings_give_utf8_names),
        cmocka_unit_test(numbered_columns_stack_in_numerical_order),
        cmocka_unit_test(a_plain_list_needs_no_header),
        cmocka_unit_test(a_decathlon_file_gives_its_sections),
        cmocka_unit_test(an_unclear_manifest_is_refused_with_its_line),
    };
    json_t *formats = json_pack("[{s[ssss]}]", "suffixes", ".nii", ".nii.gz", ".png", ".jpg");
    suffixes_learn(formats, formats);
    json_decref(formats);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
