/* Decides which nodes are worth keeping, from their tallies. */
#pragma once

#include "worker/pull/schedule.h"

/* Of the cheap nodes on top of a value, and the one below them, the one that is best kept; or NULL.
 */
struct node *keeping_worth_for_survey(struct node *top);

/* A value that is surveyed is wanted again, so keep it unless it is cheap to get or does not fit.
 */
void keeping_for_survey(const struct schedule *schedule, struct node *node);

/* Settles where the store of a node that is asked for but not filled goes, and which box it holds.
 * Returns true if that is not what the tallies took it to be. */
bool keeping_place(const struct schedule *schedule, struct node *node);

/* Gives stores to the nodes that the tallies show to be computed too often, and takes back those
 * that lack what is asked of them. Returns true if anything changed, so that the tallies are out of
 * date.
 */
bool keeping_review(const struct schedule *schedule);

/* The scratch that a store takes. */
size_t store_bytes(const struct node *node);

/* Gives back what a store holds, so that the node is computed again if it is asked for. */
void store_drop(struct node *node, struct scratch *scratch);
