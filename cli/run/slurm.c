#include "slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "output.h"
#include "path.h"
#include "pool.h"
#include "progress.h"
#include "proto/os.h"
#include "report.h"
#include "resume.h"
#include "shard.h"
#include "text.h"

enum { MAX_REPLY_BYTES = 4096 };

struct job_array {
    struct batch *batch;
    uint32_t task_count;
    uint32_t *shards; /* of each sample */
    bool *is_wanted;  /* for each task */
    char *folder;     /* for the tasks' logs and reports; absolute */
    unsigned long long job;
    char *cluster; /* "--clusters=NAME" if the job went to another one */
};

/* ---- Slurm's commands ---- */

/* The starts of the variables that Slurm's commands, and so the tasks, do not get from us. */
static const char *const withheld[] = {
    /* Filters would hide the job from squeue and scancel, and a wait would hide its number. */
    "SQUEUE_", "SCANCEL_", "SBATCH_WAIT=",
    /* These describe the step or the rank that we run in. sbatch passes them on unchanged. */
    "SLURM_STEP", "SLURM_PTY_", "SLURM_MEM_PER_", "SLURM_CPUS_PER_TASK=", "SLURM_CPU_BIND",
    "SLURM_NTASKS", "SLURM_NPROCS=", "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "MPI_LOCAL",
    "TORCHELASTIC_", "RANK=", "LOCAL_RANK=", "NODE_RANK=", "WORLD_SIZE=", "LOCAL_WORLD_SIZE="};

/* The caller frees the list, whose strings are the environment's. */
static char **make_environment(void) {
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **list = allocate(count + 1, sizeof *list);
    for (char **variable = environ; *variable; variable++) {
        bool is_withheld = false;
        for (size_t i = 0; i < COUNT_OF(withheld); i++)
            is_withheld |= strncmp(*variable, withheld[i], strlen(withheld[i])) == 0;
        if (!is_withheld)
            list[kept++] = *variable;
    }
    return list;
}

/* Runs a program, with no shell, on `input`. Fills `reply` with the start of its output, and of its
 * messages too unless they are to be shown. Returns whether it succeeded. */
static bool call(const char *const *words, const char *input, bool shows_errors,
                 char reply[MAX_REPLY_BYTES]) {
    int in = os_memory_file("input"), out = os_memory_file("reply"), status = -1;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    if (!shows_errors)
        posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
    /* Out of Ctrl-C's reach, so that we always learn the number of a job that must be cancelled. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    pid_t child = 0;
    char **variables = make_environment();
    int problem = out < 0 || pwrite(in, input, strlen(input), 0) < 0
                      ? errno
                      : posix_spawnp(&child, words[0], &actions, &attributes, (char *const *)words,
                                     variables);
    free(variables);
    if (problem)
        print_error("cannot run %s: %s", words[0], strerror(problem));
    else
        waitpid(child, &status, 0);
    ssize_t length = pread(out, reply, MAX_REPLY_BYTES - 1, 0);
    reply[length > 0 ? length : 0] = '\0';
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(in);
    close(out);
    return status == 0;
}

static void put_word(FILE *script, const char *word) {
    char *quoted = text_quote(word);
    fputs(quoted, script);
    free(quoted);
}

/* Each task runs this same command on its shard. */
static char *make_script(const struct job_array *array, const char *program) {
    const struct arguments *arguments = array->batch->arguments;
    char *text = NULL;
    size_t bytes;
    FILE *script = open_memstream(&text, &bytes);
    if (!script)
        return NULL;
    /* A server on this machine is no part of a task's allocation. */
    fputs("#!/bin/sh\nunset CORELANE_SOCKET\nstem=", script);
    put_word(script, array->folder);
    fputs("/${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\nexec >\"$stem.json\" 2>>\"$stem.log\"\ncd ",
          script);
    put_word(script, array->batch->work.current);
    fputs(" || exit\nexec ", script);
    put_word(script, program);
    fprintf(script, " %s --json --shard \"$SLURM_ARRAY_TASK_ID/%u\"", arguments->command->name,
            array->task_count);
    for (const struct given_flag *given = arguments->given;
         given < arguments->given + arguments->given_count; given++) {
        if (strcmp(given->flag->name, "slurm") == 0)
            continue;
        fprintf(script, " --%s%s", given->flag->name, given->value ? "=" : "");
        if (given->value)
            put_word(script, given->value);
    }
    fputs(" --", script);
    for (size_t i = 0; i < arguments->operand_count - arguments->trailing_count; i++) {
        fputc(' ', script);
        put_word(script, arguments->operands[i]);
    }
    fputc('\n', script);
    fclose(script);
    return text;
}

static char *make_task_list(const struct job_array *array) {
    char *list = text_copy("--array=");
    for (uint32_t task = 0; task < array->task_count; task++) {
        if (!array->is_wanted[task])
            continue;
        text_append(&list, "%s%u", strchr(list, '=')[1] ? "," : "", task);
        uint32_t first = task;
        while (task + 1 < array->task_count && array->is_wanted[task + 1])
            task++;
        if (task > first)
            text_append(&list, "-%u", task);
    }
    return list;
}

/* Slurm's own remarks, such as a time limit, go to the task's log too. Its pattern for the name
 * has an escape for a percent sign, but none for a backslash. */
static char *make_log_option(const char *folder) {
    if (strchr(folder, '\\'))
        return text_copy("--output=/dev/null");
    char *option = text_copy("--output=");
    for (; *folder; folder++)
        text_append(&option, "%c%s", *folder, *folder == '%' ? "%" : "");
    text_append(&option, "/%%A_%%a.log");
    return option;
}

static bool submit(struct job_array *array, const char *script) {
    const struct arguments *arguments = array->batch->arguments;
    const char **words = allocate(arguments->trailing_count + 8, sizeof *words), **next = words;
    char *tasks = make_task_list(array), *log = make_log_option(array->folder);
    char *cores = text_format("--cpus-per-task=%d", arguments->pool.cores), reply[MAX_REPLY_BYTES],
         *end;
    *next++ = "sbatch";
    *next++ = "--job-name=corelane";
    *next++ = "--open-mode=append";
    *next++ = log;
    if (arguments->pool.cores)
        *next++ = cores;
    for (size_t i = arguments->operand_count - arguments->trailing_count;
         i < arguments->operand_count; i++)
        *next++ = arguments->operands[i];
    *next++ = "--parsable";
    *next++ = tasks;
    bool is_accepted = call(words, script, true, reply);
    array->job = is_accepted ? strtoull(reply, &end, 10) : 0;
    if (array->job && *end == ';')
        array->cluster = text_format("--clusters=%.*s", (int)strcspn(end + 1, "\n"), end + 1);
    if (array->job)
        print_note("submitted Slurm job %llu with tasks %s; logs are in %s", array->job,
                   tasks + strlen("--array="), array->folder);
    else
        print_error("sbatch did not submit the job");
    free(cores);
    free(log);
    free(tasks);
    free(words);
    return array->job != 0;
}

/* A controller that does not answer has not said that the job is over. */
static bool is_in_queue(const struct job_array *array) {
    char *job = text_format("--jobs=%llu", array->job), reply[MAX_REPLY_BYTES];
    const char *words[] = {"squeue", "--noheader",   "--all", "--format=task %i",
                           job,      array->cluster, NULL};
    bool has_answered = call(words, "", false, reply);
    free(job);
    return has_answered ? strstr(reply, "task ") != NULL
                        : *reply && !strstr(reply, "Invalid job id");
}

static void cancel(const struct job_array *array) {
    char *job = text_format("%llu", array->job), reply[MAX_REPLY_BYTES];
    const char *words[] = {"scancel", job, array->cluster, NULL};
    call(words, "", true, reply);
    free(job);
}

/* ---- Following the tasks ---- */

/* Progress is read from the records that the tasks write. The controller is asked less and less
 * often, since it serves the whole cluster. */
static void follow(const struct job_array *array, size_t records_before) {
    struct batch *batch = array->batch;
    struct progress_meter progress = progress_start(batch->counts[OUTCOME_PENDING]);
    double next_count = 0, next_query = 0;
    size_t done = 0;
    while (!is_interrupted()) {
        double elapsed = now_seconds() - progress.start_seconds;
        if (elapsed >= next_query) {
            if (!is_in_queue(array))
                break;
            next_query = elapsed + fmin(1 + elapsed / 20, 30);
        }
        if (elapsed >= next_count) {
            done = resume_refresh(batch->resume) - records_before;
            next_count = elapsed + 1 + array->task_count / 100.0;
        }
        progress_update(&progress, done < progress.total ? done : progress.total, 0);
        poll(NULL, 0, WAIT_SLICE_MS);
    }
    print_status_line(NULL);
}

/* Slurm may kill a task before it reports, so the records have the last word. */
static void settle(const struct job_array *array) {
    struct batch *batch = array->batch;
    for (uint32_t task = 0; task < array->task_count; task++) {
        char *path = text_format("%s/%llu_%u.json", array->folder, array->job, task);
        json_t *report = array->is_wanted[task] ? json_load_file(path, JSON_ALLOW_NUL, NULL) : NULL;
        report_merge(batch, report);
        json_decref(report);
        free(path);
    }
    resume_refresh(batch->resume);
    size_t *missing = allocate(array->task_count, sizeof *missing);
    for (size_t sample = 0; sample < batch->work.dataset.sample_count; sample++) {
        if (batch->items[sample].outcome != OUTCOME_PENDING)
            continue;
        if (!batch->is_forced && resume_is_current(batch->resume, sample))
            batch_settle(batch, sample, OUTCOME_DONE, NULL);
        else
            missing[array->shards[sample]]++;
    }
    for (uint32_t task = 0; task < array->task_count && !is_interrupted(); task++)
        if (missing[task])
            print_error("task %u ended with %zu sample%s left, which the same command again "
                        "submits; see %s/%llu_%u.log",
                        task, missing[task], plural(missing[task]), array->folder, array->job,
                        task);
    free(missing);
}

static int run_array(struct job_array *array) {
    char *program = os_program_path();
    char *script = program && path_make_folders(array->folder) ? make_script(array, program) : NULL;
    if (!script)
        print_error("cannot prepare the job in %s: %s", array->folder, strerror(errno));
    size_t records_before = resume_refresh(array->batch->resume);
    bool is_submitted = script && submit(array, script);
    free(script);
    free(program);
    if (!is_submitted)
        return EXIT_FAILED;
    follow(array, records_before);
    /* A dropped connection should not throw away the tasks' place in the queue. */
    if (is_interrupted() && interrupt_signal() != SIGHUP)
        cancel(array);
    settle(array);
    return EXIT_DONE;
}

int slurm_execute(struct batch *batch, uint32_t task_count) {
    if (batch->counts[OUTCOME_PENDING] == 0 || is_interrupted())
        return EXIT_DONE;
    char *folder = path_join(batch->folder, ".corelane/slurm");
    struct job_array array = {
        batch, task_count, shard_assign(&batch->work.dataset, task_count, batch->folder),
        allocate(task_count, sizeof(bool)), path_join(batch->work.current, folder)};
    for (size_t sample = 0; sample < batch->work.dataset.sample_count; sample++)
        array.is_wanted[array.shards[sample]] |= batch->items[sample].outcome == OUTCOME_PENDING;
    int status = run_array(&array);
    free(array.cluster);
    free(array.folder);
    free(array.is_wanted);
    free(array.shards);
    free(folder);
    return status;
}
