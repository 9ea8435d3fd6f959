#include "kernels/spatial/stream.h"

#include <string.h>

#include "kernels/spatial/rows.h"

/* Writes the waiting bytes before `end` with ordinary stores, leaving alone any part of the line
 * that comes before the stream's start. */
static void write_waiting(const struct stream *stream, char *end, int64_t bytes) {
    int64_t own = min_i64(bytes, end - stream->start);
    memcpy(end - own, stream->waiting + bytes - own, (size_t)own);
}

void stream_append(const struct mix_kernels *kernels, struct stream *stream, const char *from,
                   int64_t bytes) {
    int64_t filled = bytes_into_line(stream->at);
    int64_t head = filled ? min_i64(LINE_BYTES - filled, bytes) : 0;
    int64_t lines = (bytes - head) / LINE_BYTES, tail = (bytes - head) % LINE_BYTES;
    memcpy(stream->waiting + filled, from, (size_t)head);
    kernels->stream(stream->at + head, from + head, lines);
    if (filled + head == LINE_BYTES) {
        if (stream->at - stream->start >= filled)
            kernels->stream(stream->at - filled, stream->waiting, 1);
        else
            write_waiting(stream, stream->at + head, LINE_BYTES);
    }
    memcpy(stream->waiting, from + bytes - tail, (size_t)tail);
    stream->at += bytes;
}

void stream_finish(const struct stream *stream) {
    write_waiting(stream, stream->at, bytes_into_line(stream->at));
}
