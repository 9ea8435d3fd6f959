/* A template's side of its socket to the coordinator. A failure to send shows at the next read. */
#include <stdlib.h>

#include "client/private/corelane_python.h"
#include "proto/message.h"
#include "proto/os.h"

struct corelane_python_template {
    struct channel channel;
    msgpack_zone zone;
};

corelane_python_template *corelane_python_template_open(int socket) {
    corelane_python_template *template = calloc(1, sizeof *template);
    if (!template || !msgpack_zone_init(&template->zone, ZONE_CHUNK_BYTES)) {
        free(template);
        return NULL;
    }
    template->channel = (struct channel){socket, .takes_descriptors = true};
    return template;
}

void corelane_python_template_close(corelane_python_template *template) {
    if (!template)
        return;
    channel_close(&template->channel);
    msgpack_zone_destroy(&template->zone);
    free(template);
}

corelane_status corelane_python_template_next(corelane_python_template *template, uint32_t *index,
                                              int *socket) {
    struct message message;
    corelane_status status;
    while ((status = message_next(&template->channel, &template->zone, &message, NULL)) ==
           CORELANE_AGAIN)
        TRY(channel_fill(&template->channel, false, NULL));
    if (status != CORELANE_OK || message.type != MESSAGE_FORK)
        return CORELANE_CLOSED;
    *index = message.fork.index;
    *socket = channel_take_descriptor(&template->channel);
    return CORELANE_OK;
}

static void tell(corelane_python_template *template, const struct message *message,
                 int descriptor) {
    if (message_queue(&template->channel, message, descriptor, NULL) == CORELANE_OK)
        channel_flush(&template->channel, true, NULL);
}

void corelane_python_template_forked(corelane_python_template *template, uint32_t index, pid_t pid,
                                     const char *failure) {
    struct os_process process = pid > 0 ? os_process_open(pid) : (struct os_process){0, -1};
    struct fork_news news = {
        index, {pid > 0 ? CORELANE_OK : CORELANE_SYSTEM, failure}, pid, process.descriptor >= 0};
    tell(template, &(struct message){MESSAGE_FORKED, .fork = news}, process.descriptor);
    os_process_close(&process);
}

void corelane_python_template_exited(corelane_python_template *template, uint32_t index, pid_t pid,
                                     int code) {
    tell(template,
         &(struct message){MESSAGE_EXITED, .fork = {index, .pid = pid, .exit_code = code}}, -1);
}
