/* Decides which nodes are worth keeping, from their tallies. */
#pragma once

#include "worker/pull/schedule.h"

/* The node to keep so that a surveyed value is cheap to get again: `top`, or a smaller one that
 * only cheap stages separate from it. NULL if it is cheap already. */
struct node *keeping_worth_for_survey(struct node *top);

/* Gives that node a store, if there is one and it fits in memory. */
void keeping_for_survey(const struct schedule *schedule, struct node *node);

/* Settles where the store of a node that is asked for but not filled goes, and which box it holds.
 * Returns true if that is not what the tallies took it to be. */
bool keeping_place(const struct schedule *schedule, struct node *node);

/* Gives stores to the nodes that the tallies show to be computed too often, and takes back stores
 * that lack what is asked of them. Returns true if that put the tallies out of date. */
bool keeping_review(const struct schedule *schedule);

/* The scratch that a store takes. */
size_t store_bytes(const struct node *node);

/* Gives back what a store holds, so that the node is computed again if it is asked for. */
void store_drop(struct node *node, struct scratch *scratch);
