/* Clients that behave as programs do: they submit random graphs, release, cancel and wait. One that
 * waits does nothing else, and so relies on the core to end its wait. */
#include "scheduler/core/alloc.h"
#include "tests/sim/world.h"

#define MAX_HELD 96
#define MAX_RECENT 16
#define KIND_COUNT 5
#define GROUP_COUNT 2

struct program {
    uint32_t jobs_left;
    /* Its habits, as chances. */
    double waits, releases, cancels, quits, has_inputs, is_odd, caches, writes;
    double uses_python, waits_in_python, regroups;
    struct sim_group *groups[GROUP_COUNT];
    bool works_ahead; /* so it can give up any job but the one that it waits for */
    uint64_t think_ns;
    struct sim_job kinds[KIND_COUNT]; /* jobs of a kind share a signature, so history applies */

    struct sim_job *held[MAX_HELD];
    uint32_t held_count;
    struct sim_job *recent[MAX_RECENT]; /* held or not, by id */
    bool is_waiting;
    const struct sim_job *awaited; /* NULL for any job */
    uint64_t unfinished_at_wait;
};

/* Up to `most`, with every order of magnitude as likely as the next. */
static uint64_t any_scale(uint64_t most, uint64_t octaves) {
    return world_below((most >> world_below(octaves)) + 1);
}

static double any_habit(double most) {
    return world_chance(0.3) ? 0 : random_between(&world.random, 0, most);
}

static struct sim_job invent_kind(uint64_t most_bytes) {
    return (struct sim_job){
        /* Few enough that clients share them, and some collide in the core's history. */
        .signature = world_below(24) + 1024 * world_below(2),
        .run_ns = 1 + any_scale(world_chance(0.5) ? 40 * NS_PER_US : 50 * NS_PER_MS, 8),
        .block_bytes = world_chance(0.25) ? 0 : any_scale(most_bytes, 5),
        .scratch_bytes = world_chance(0.5) ? 0 : any_scale(most_bytes / 2, 6),
        .parts = world_chance(0.2) ? 2 + (uint32_t)any_scale(world.config.lane_count, 4) : 1,
        .phases = world_chance(0.5) ? 2 + (uint32_t)world_below(4) : 0,
        .surveys = world_chance(0.4) ? 1 + (uint32_t)world_below(3) : 0,
        .step = world_chance(0.5) ? "step 1 (zoom)" : NULL,
    };
}

static void make_odd(struct sim_job *job) {
    switch (world_below(11)) {
    case 0:
        job->fate = FATE_FAILS;
        break;
    case 1:
        job->fate = FATE_CRASHES;
        break;
    case 2:
        job->fate = world_chance(0.1) ? FATE_INSATIABLE : FATE_SUCCEEDS;
        job->replans = 1 + (uint32_t)world_below(3);
        break;
    case 3: /* hangs */
        job->timeout_ms = 1 + (uint32_t)world_below(100);
        job->run_ns = 1000 * NS_PER_S;
        break;
    case 4: /* has time enough */
    case 5:
        job->timeout_ms = (uint32_t)(job_longest_ns(job) / NS_PER_MS + 1);
        break;
    case 6: /* is far slower than its history says */
        job->run_ns = any_scale(NS_PER_S, 6);
        break;
    case 7: /* may never fit */
        job->block_bytes = world_below(world.config.budget_bytes * 5 / 4);
        break;
    case 8:
        job->spare_bytes = world_below(job->block_bytes + 1);
        break;
    case 9: /* needs more than its history says */
        job->surveys = 1 + (uint32_t)world_below(3);
        job->block_bytes += any_scale(world.config.budget_bytes / 8, 4);
        job->scratch_bytes += any_scale(world.config.budget_bytes / 8, 4);
        break;
    default:
        job->priority = (int32_t)world_below(5) - 2;
    }
}

/* Now and then a group ends, and later jobs may still name it. */
static struct sim_group *choose_group(struct sim_client *client, struct program *program) {
    struct sim_group **group = &program->groups[any_scale(GROUP_COUNT - 1, 2)];
    if (*group && !(*group)->is_closed && world_chance((*group)->end ? 0.5 : program->regroups))
        ((*group)->end || world_chance(0.7) ? group_stop : group_lose_template)(*group);
    if (!*group || ((*group)->is_closed && world_chance(0.8)))
        *group = group_start(client, 1 + (uint32_t)any_scale(24, 4), world_chance(0.25));
    return *group;
}

/* It learns the size of its result at its end, and its own heap is outside the budget. */
static void make_python(struct sim_client *client, struct program *program, struct sim_job *job) {
    job->group = choose_group(client, program);
    job->parts = job->surveys = 1;
    job->scratch_bytes = 0;
    job->timeout_ms += job->timeout_ms > 0 ? 2 * MAX_LATENCY_NS / NS_PER_MS : 0;
    if (job->group->is_stateful || world_chance(0.1))
        job->pinned = 1 + (uint32_t)world_below(job->group->size);
    if (world_chance(program->waits_in_python))
        job->waiting_share = random_between(&world.random, 0.5, 1);
}

/* It reads what some recent writers write, and overwrites what some other jobs use. */
static void choose_predecessors(struct program *program, struct sim_job *job) {
    for (int i = 0; i < MAX_RECENT; i++) {
        struct sim_job *it = program->recent[i];
        if (it && it->is_writer && it->cause_id && !it->is_forgotten && world_chance(0.5))
            client_forget(it);
    }
    job->is_writer = world_chance(program->writes);
    for (int is_source = 1; is_source >= !job->is_writer; is_source--) {
        job->source_count = job->predecessor_count;
        while (job->predecessor_count < MAX_INPUTS && world_chance(program->writes)) {
            struct sim_job *earlier = program->recent[world_below(MAX_RECENT)];
            if (earlier && !earlier->is_forgotten && (earlier->is_writer || !is_source))
                job->predecessors[job->predecessor_count++] = earlier;
        }
    }
    if (!job->is_writer)
        job->source_count = job->predecessor_count;
}

static void submit_one(struct sim_client *client, struct program *program) {
    struct sim_job job = program->kinds[any_scale(KIND_COUNT - 1, 3)];
    job.max_attempts = 1 + (uint32_t)world_below(3);
    while (world_chance(program->is_odd) && job.timeout_ms == 0 && job.spare_bytes == 0)
        make_odd(&job);
    if (world_chance(0.1))
        job = (struct sim_job){.is_bare = true, .block_bytes = job.block_bytes};
    else if (world_chance(program->uses_python))
        make_python(client, program, &job);
    job.is_stage = world_chance(program->uses_python / 4);
    while (!job.is_bare && program->held_count > 0 && job.input_count < MAX_INPUTS &&
           world_chance(program->has_inputs)) {
        uint64_t age = any_scale(program->held_count - 1, 4);
        struct sim_job *input = program->held[program->held_count - 1 - age];
        if (input->status == CORELANE_OK || world_chance(0.1))
            job.inputs[job.input_count++] = input;
    }
    if (world_chance(0.2))
        job.kept_count = (uint32_t)world_below(job.input_count + 1);
    job.is_cache_entry = job.kept_count == 0 && world_chance(program->caches);
    if (!job.is_bare && !job.is_cache_entry)
        choose_predecessors(program, &job);
    program->jobs_left--;
    struct sim_job *submitted = client_submit(client, job);
    program->held[program->held_count++] = program->recent[submitted->id % MAX_RECENT] = submitted;
}

static void release_at(struct program *program, uint64_t index) {
    struct sim_job *job = program->held[index];
    program->held_count--;
    memmove(&program->held[index], &program->held[index + 1],
            (program->held_count - index) * sizeof job);
    client_release(job);
}

static bool has_work_ahead(const struct program *program) {
    return program->works_ahead && program->held_count > (program->awaited != NULL);
}

static void give_up_newest(struct program *program) {
    uint64_t index = program->held_count - 1;
    index -= program->held[index] == program->awaited;
    client_cancel(program->held[index]);
    release_at(program, index);
}

static happening act;

static void on_news(struct sim_client *client) {
    struct program *program = client->context;
    if (!program->is_waiting)
        return;
    if (program->awaited ? program->awaited->has_ended
                         : client->unfinished < program->unfinished_at_wait) {
        program->is_waiting = false;
        world_after(0, act, client, 0);
    } else if (client->stall_number) {
        if (client->wanted_bytes > 0 && has_work_ahead(program))
            give_up_newest(program);
        client->has_work_ahead = has_work_ahead(program);
        client_answer_stall(client, program->awaited);
    }
}

static void start_waiting(struct sim_client *client, struct program *program) {
    program->is_waiting = true;
    program->unfinished_at_wait = client->unfinished;
    program->awaited = program->held_count > 0 && world_chance(0.6)
                           ? program->held[world_below(program->held_count)]
                           : NULL;
    on_news(client);
}

static void act(void *subject, uint64_t unused) {
    (void)unused;
    struct sim_client *client = subject;
    struct program *program = client->context;
    if (program->jobs_left == 0 && client->unfinished == 0 && program->held_count == 0) {
        if (world_chance(0.5))
            client_leave(client);
        return;
    }
    if (world_chance(program->quits)) {
        client_leave(client);
        return;
    }
    bool is_spent = program->jobs_left == 0 || program->held_count == MAX_HELD;
    if (client->unfinished > 0 && world_chance(is_spent ? 0.7 : program->waits)) {
        start_waiting(client, program);
        return;
    }
    if (program->held_count > 0 && world_chance(program->cancels))
        client_cancel(
            program->held[program->held_count - 1 - any_scale(program->held_count - 1, 4)]);
    else if (program->held_count > 0 && (is_spent || world_chance(program->releases)))
        release_at(program, any_scale(program->held_count - 1, 3));
    else if (!is_spent)
        submit_one(client, program);
    world_after(any_scale(program->think_ns, 8), act, client, 0);
}

static void join(void *unused, uint64_t tag) {
    (void)unused;
    struct program *program = must_alloc(1, sizeof *program);
    program->jobs_left = (uint32_t)(tag / 2);
    program->waits = any_habit(0.2);
    program->releases = any_habit(0.6);
    program->cancels = any_habit(0.08);
    program->quits = world_chance(0.2) ? 0.5 / program->jobs_left : 0;
    program->has_inputs = any_habit(0.75);
    program->is_odd = any_habit(0.4);
    program->caches = any_habit(0.8);
    program->writes = world_chance(0.5) ? any_habit(0.8) : 0;
    program->works_ahead = world_chance(0.3);
    program->uses_python = world_chance(0.25) ? any_habit(1) : 0;
    program->waits_in_python = world_chance(0.5) ? any_habit(1) : 0;
    program->regroups = any_habit(0.2);
    program->think_ns = any_scale(20 * NS_PER_MS, 16);
    uint64_t most_bytes = world.config.budget_bytes >> world_below(9);
    for (int i = 0; i < KIND_COUNT; i++)
        program->kinds[i] = invent_kind(most_bytes);
    struct sim_client *client = client_join(tag % 2);
    client->context = program;
    client->on_news = on_news;
    act(client, 0);
}

void program_start(bool is_guest, uint32_t job_count, uint64_t delay_ns) {
    world_after(delay_ns, join, NULL, 2 * (uint64_t)job_count + is_guest);
}
