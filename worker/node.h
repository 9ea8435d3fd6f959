/* The graph that planning makes and pulling walks. A node says how to get any box of one tensor. */
#pragma once

#include "kernels/io/source.h"
#include "kernels/spatial/resample.h"
#include "kernels/spatial/warp.h"
#include "proto/writer.h"
#include "worker/index_map.h"
#include "worker/meter.h"
#include "worker/scratch.h"

enum node_kind {
    NODE_MEMORY,   /* a source: `view` has data */
    NODE_FILE,     /* a source */
    NODE_STRIDES,  /* a map that only renumbers: flips, turns, crops and broadcasts */
    NODE_PAD,      /* a map that reaches beyond its input */
    NODE_RESAMPLE, /* a map that is separable */
    NODE_WARP,     /* any other map */
    NODE_STAGE,    /* its second input, if it has one, is the operand */
    NODE_STENCIL,
    NODE_JOIN, /* its inputs, end to end */
    NODE_WHOLE /* one output of a whole step */
};

/* Output index j is input index j - front. */
struct pad {
    int64_t front[CORELANE_MAX_DIMS];
    corelane_edge edge;
    uint64_t constant; /* one element of the node's type */
};

/* A step's parameters, as its function gets them. A node's inputs are first the step's `port_count`
 * inputs, and then the tensors of those parameters that have one. */
struct step_arguments {
    corelane_arg *args;
    const corelane_arg **list;
    int count, port_count;
    const corelane_view **shown; /* the inputs as plan saw them, for their marks */
};

struct stencil_call {
    corelane_stencil stencil;
    struct step_arguments arguments;
};

/* What the outputs of a whole step share. */
struct whole_call {
    corelane_whole whole;
    struct step_arguments arguments;
    struct node *outputs[CORELANE_MAX_PORTS]; /* NULL where one is not wanted */
    bool has_run;
};

static inline int64_t whole_extent(const corelane_whole *whole, int32_t phase) {
    return whole->phase_extent ? max_i64(whole->phase_extent(whole->context, phase), 0)
                               : whole->extent;
}

/* Where a node's elements are kept, so that they are computed once. The schedule decides it. */
struct store {
    enum {
        STORE_NONE,
        STORE_SCRATCH,
        STORE_OUTPUT, /* a whole step writes straight to `output`, a place of the job's */
        STORE_SHARED, /* `memory` that all parts of a job in phases see; it is never dropped */
        STORE_SPILL,  /* bricks in a file that has no name */
        STORE_WINDOW  /* only the last elements that were read from a sequential source */
    } kind;
    bool is_whole;  /* later legs of the job will ask for other boxes */
    bool is_filled; /* by an earlier leg */
    bool has_piece;
    corelane_box box;
    struct piece piece;
    const corelane_view *output;
    char *memory;
    struct demand *fill;
    size_t last_use; /* the place in the schedule of the last demand that reads it */
    union {
        struct {
            int file;
            int64_t brick[CORELANE_MAX_DIMS];
        } spill;
        struct {
            int64_t reach, capacity; /* in elements; no request starts further back than `reach` */
            int64_t begin, end;      /* what it holds now */
        } window;
    };
};

/* What a dry walk through a leg's tiles asks of a node. */
struct node_tally {
    int64_t requests;
    corelane_box box; /* around them all */
    double cost_ns;   /* of its own work */
    /* Of a sequential source, in elements. */
    int64_t furthest, reach;
    bool goes_back;
    const struct demand *reader;
    bool has_several_readers;
};

enum keeping {
    KEEP_IF_IT_PAYS,
    KEEP_SOMEWHERE, /* it is too deep to pull through */
    KEEP_IN_MEMORY  /* whole, and with its planned strides */
};

struct node {
    enum node_kind kind;
    /* Its type, shape and layout. Any part of it has the axes in this order and these directions,
     * and adjacent elements where this has. The strides of all but memory are gapless. */
    corelane_view view;
    const struct maker *maker;
    struct node **inputs;
    int input_count;
    union {
        struct source *source;
        struct index_map *strides;
        struct pad *pad;
        struct resampler *resampler;
        struct warper *warper;
        corelane_stage *stage;
        struct stencil_call *stencil;
        int *join_axis;
        struct whole_call *whole;
        void *details;
    };

    struct node *older; /* every input is older */
    size_t number;
    int weight;          /* the nodes that pulling it visits */
    bool is_from_memory; /* with no file or whole step on the way */
    enum keeping keeping;

    /* The schedule's. */
    bool is_wanted_later, is_behind_change;
    struct store store;
    struct node_tally tally;
};

/* Starts as zero, but for the zone, which holds the nodes. */
struct graph {
    msgpack_zone *zone;
    struct node *newest;
};

/* Refuses a type and shape that are too large for a tensor. The strides may be anything. */
corelane_status layout_check_size(const corelane_view *layout, corelane_error *err);

/* Adds a node with the type and shape of `layout`, and gapless strides in its order and directions.
 * The node has `detail_bytes` of zeroed `details`. NULL if memory ran out. */
struct node *graph_add(struct graph *graph, enum node_kind kind, const corelane_view *layout,
                       const struct maker *maker, struct node *const *inputs, int input_count,
                       size_t detail_bytes);

corelane_status graph_add_memory(struct graph *graph, const corelane_view *view,
                                 const struct maker *maker, struct node **node,
                                 corelane_error *err);

/* Each puts a node on top of `*node`, unless it would change nothing. */
corelane_status graph_add_strides(struct graph *graph, const struct index_map *map, int ndim,
                                  const int64_t *shape, const struct maker *maker,
                                  struct node **node, corelane_error *err);
corelane_status graph_add_cast(struct graph *graph, corelane_dtype dtype, const struct maker *maker,
                               struct node **node, corelane_error *err);
corelane_status graph_add_contiguous(struct graph *graph, const struct maker *maker,
                                     struct node **node, corelane_error *err);

/* `operand` is NULL unless the stage has one, which then has the shape of `*node`. */
corelane_status graph_add_stage(struct graph *graph, const corelane_stage *stage,
                                struct node *operand, const struct maker *maker, struct node **node,
                                corelane_error *err);

/* The inputs' lengths agree on all axes but `axis`. Each is replaced by its cast to `dtype`. */
corelane_status graph_add_join(struct graph *graph, struct node **inputs, int count, int axis,
                               corelane_dtype dtype, const struct maker *maker, struct node **node,
                               corelane_error *err);

/* `inputs` has one node for each of the call's ports. */
corelane_status graph_add_stencil_call(struct graph *graph, const struct stencil_call *call,
                                       struct node *const *inputs, const struct maker *maker,
                                       struct node **node, corelane_error *err);

/* The same for a stencil of the worker's own, which has one input and no parameters. */
corelane_status graph_add_stencil(struct graph *graph, const corelane_stencil *stencil,
                                  const struct maker *maker, struct node **node,
                                  corelane_error *err);

/* Adds a node for each of `outputs` that has a type, and lists them in the copy of `call` that they
 * share. */
corelane_status graph_add_whole(struct graph *graph, const struct whole_call *call,
                                const corelane_view *outputs, int output_count,
                                struct node *const *inputs, int input_count,
                                const struct maker *maker, struct whole_call **added,
                                corelane_error *err);

/* Roughly how long one core takes over the node's own work for a box. */
double node_cost_ns(const struct node *node, const corelane_box *box);
