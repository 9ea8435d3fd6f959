#include "client/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "client/json.h"
#include "client/launch.h"
#include "corelane.h"
#include "proto/clock.h"

#define WRITE_BYTES 65536

/* stdio is avoided: a forked child that exits would write its copy of the buffer again. */
static bool write_out(struct trace *trace) {
    size_t written = 0;
    while (written < trace->unwritten.size) {
        ssize_t count =
            write(trace->file, trace->unwritten.data + written, trace->unwritten.size - written);
        if (count < 0 && errno != EINTR)
            break;
        written += count > 0 ? (size_t)count : 0;
    }
    bool is_whole = written == trace->unwritten.size;
    writer_clear(&trace->unwritten);
    return is_whole;
}

static void end_file(struct trace *trace) {
    close(trace->file);
    writer_free(&trace->unwritten);
    trace->is_open = false;
}

corelane_status trace_flush(struct trace *trace, corelane_error *err) {
    if (!trace->is_open || write_out(trace))
        return CORELANE_OK;
    corelane_status status =
        fail_errno(err, CORELANE_IO, "the trace is cut short, because it cannot be written");
    end_file(trace);
    return status;
}

static int add_bytes(const char *bytes, size_t size, void *writer) {
    writer_add(writer, bytes, size);
    return 0;
}

/* An event for which memory runs out is left out whole. */
static void add_event(struct trace *trace, const char *separator, json_t *event) {
    size_t before = trace->unwritten.size;
    writer_add(&trace->unwritten, separator, strlen(separator));
    if (!event ||
        json_dump_callback(event, add_bytes, &trace->unwritten, JSON_REAL_PRECISION(15)) != 0 ||
        trace->unwritten.failed) {
        trace->unwritten.size = before;
        trace->unwritten.failed = false;
    }
    json_decref(event);
}

corelane_status trace_open(struct trace *trace, const char *path, int lane_count,
                           corelane_error *err) {
    trace->file = descriptor_lift(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (trace->file < 0)
        return fail_errno(err, CORELANE_IO, "cannot write the trace %s", path);
    trace->is_open = true;
    trace->opened_ns = clock_now_ns();
    const char *start = "{\"traceEvents\": [\n{\"ph\": \"M\", \"pid\": 1, \"name\": "
                        "\"process_name\", \"args\": {\"name\": \"corelane\"}}";
    writer_add(&trace->unwritten, start, strlen(start));
    if (trace->unwritten.failed)
        return fail_memory(err);
    for (int lane = 0; lane < lane_count; lane++)
        add_event(trace, ",\n",
                  json_pack("{ss si si ss s{so}}", "ph", "M", "pid", 1, "tid", lane + 1, "name",
                            "thread_name", "args", "name", json_sprintf("lane %d", lane)));
    if (!write_out(trace))
        return fail_errno(err, CORELANE_IO, "cannot write the trace %s", path);
    return CORELANE_OK;
}

static double microseconds(uint64_t from_ns, uint64_t to_ns) {
    return (double)(int64_t)(to_ns - from_ns) / (double)NS_PER_US;
}

/* Several Python workers may wait on one lane at once, so each has a track of its own. */
static int track_of(struct trace *trace, const struct part_time *part) {
    if (part->python_worker == 0 || part->python_worker > MAX_WORKERS)
        return (int)part->lane + 1;
    int track = MAX_WORKERS * (int)part->python_worker + (int)part->lane + 1;
    uint32_t *named_lane = &trace->python_lanes[part->python_worker - 1];
    if (*named_lane != part->lane + 1)
        add_event(trace, ",\n",
                  json_pack("{ss si si ss s{so}}", "ph", "M", "pid", 1, "tid", track, "name",
                            "thread_name", "args", "name",
                            json_sprintf("lane %d, Python worker %d", (int)part->lane,
                                         (int)part->python_worker - 1)));
    *named_lane = part->lane + 1;
    return track;
}

corelane_status trace_add(struct trace *trace, const char *title, corelane_status status,
                          const struct done *done, const struct manifest *results,
                          corelane_error *err) {
    for (size_t i = 0; trace->is_open && i < done->part_count; i++) {
        const struct part_time *part = &done->parts[i];
        int track = track_of(trace, part);
        size_t parts = done_split_count(done);
        /* Steps take turns over keys and patches, so they are totals and not slices. */
        json_t *steps = json_object();
        for (size_t k = 0; i == 0 && k < results->step_count; k++) {
            const struct step_time *step = &results->steps[k];
            double so_far = json_real_value(json_object_get(steps, step->name));
            json_object_set_new(steps, step->name, json_real(so_far + microseconds(0, step->ns)));
        }
        add_event(trace, ",\n",
                  json_pack("{ss si si so sf sf s{sI ss si si si si sf so}}", "ph", "X", "pid", 1,
                            "tid", track, "name", json_message(title ?: "job"), "ts",
                            microseconds(trace->opened_ns, part->start_ns), "dur",
                            microseconds(part->start_ns, part->end_ns), "args", "job",
                            (json_int_t)done->id, "status", corelane_status_name(status), "part",
                            (int)(i % parts), "parts", (int)parts, "phase", (int)(i / parts),
                            "attempts", (int)done->attempts, "queue_us",
                            microseconds(done->received_ns, part->start_ns), "steps_us", steps));
    }
    return trace->unwritten.size >= WRITE_BYTES ? trace_flush(trace, err) : CORELANE_OK;
}

void trace_close(struct trace *trace, const char *worth_replacing) {
    if (!trace->is_open)
        return;
    if (worth_replacing)
        add_event(trace, ",\n",
                  json_pack("{ss ss si ss sf s{so}}", "ph", "i", "s", "g", "pid", 1, "name",
                            "Python step worth replacing", "ts",
                            microseconds(trace->opened_ns, clock_now_ns()), "args", "step",
                            json_message(worth_replacing)));
    writer_add(&trace->unwritten, "\n]}\n", 4);
    write_out(trace);
    end_file(trace);
}
