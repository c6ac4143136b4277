/* Repulsion through a tree of boxes. The points of a leaf share one walk of the tree, and so meet
 * each source of force together, in the lanes of a vector. */
#include "core/analysis/tsne_internal.h"

#include <stdlib.h>

enum { LEAF = 16, MOST_UNEVEN_SPLITS = 64 };

/* A box counts as one point when its side, squared, is under SLACK + OPENING * its distance²
 * from the leaf. Below a distance of 1, w hardly varies: hence the slack. */
static const float OPENING = 0.25F, SLACK = 0.0025F;

typedef struct {
  float at[2];
  int32_t index;
} point;

/* Boxes are listed parent first, so the one after a box is its first child. */
typedef struct {
  float low[2], high[2], centre[2], side;
  int32_t first, count;
  int32_t after; /* the next box that is not inside this one */
} box;

typedef struct {
  point *points;
  box *boxes;
  int32_t box_count;
} tree;

static float lower(float a, float b) { return a < b ? a : b; }
static float higher(float a, float b) { return a > b ? a : b; }

static box enclose(const point *points, int32_t first, int32_t count) {
  const float *one = points[first].at;
  box b = {.low = {one[0], one[1]}, .high = {one[0], one[1]}, .first = first, .count = count};
  float offset[2] = {0};
  for (const point *p = points + first; p < points + first + count; p++)
    for (int axis = 0; axis < 2; axis++) {
      b.low[axis] = lower(b.low[axis], p->at[axis]);
      b.high[axis] = higher(b.high[axis], p->at[axis]);
      offset[axis] += p->at[axis] - one[axis];
    }
  for (int axis = 0; axis < 2; axis++) b.centre[axis] = one[axis] + offset[axis] / (float)count;
  b.side = higher(b.high[0] - b.low[0], b.high[1] - b.low[1]);
  return b;
}

/* Moves to the front the points before the middle of the longer side. Returns how many. */
static int32_t partition(point *points, const box *b) {
  const int axis = b->high[1] - b->low[1] > b->high[0] - b->low[0];
  const float middle = (b->low[axis] + b->high[axis]) / 2;
  int32_t front = 0;
  for (int32_t i = 0; i < b->count; i++) {
    point moved = points[i];
    points[i] = points[front];
    points[front] = moved;
    front += moved.at[axis] < middle;
  }
  return front;
}

/* NOLINTNEXTLINE(misc-no-recursion): past MOST_UNEVEN_SPLITS every split is into halves. */
static void grow(tree *t, int32_t first, int32_t count, int depth) {
  box *b = &t->boxes[t->box_count++];
  *b = enclose(t->points, first, count);
  if (count > LEAF) {
    int32_t front = partition(t->points + first, b);
    if (front == 0 || front == count || depth > MOST_UNEVEN_SPLITS) front = count / 2;
    grow(t, first, front, depth + 1);
    grow(t, first + front, count - front, depth + 1);
  }
  b->after = t->box_count;
}

typedef struct {
  float x[LEAF], y[LEAF], push_x[LEAF], push_y[LEAF], weight[LEAF];
} lanes;

static inline void feel(lanes *l, const float source[2], float mass) {
#pragma omp simd
  for (int i = 0; i < LEAF; i++) {
    float dx = l->x[i] - source[0], dy = l->y[i] - source[1];
    float w = 1 / (1 + dx * dx + dy * dy), heavy = mass * w;
    l->push_x[i] += heavy * w * dx;
    l->push_y[i] += heavy * w * dy;
    l->weight[i] += heavy;
  }
}

static inline bool is_far(const box *b, const box *leaf) {
  float squares = 0;
  for (int axis = 0; axis < 2; axis++) {
    float at = b->centre[axis], gap = at - lower(leaf->high[axis], higher(leaf->low[axis], at));
    squares += gap * gap;
  }
  /* NaN counts as far, so that a descent that has diverged still ends quickly. */
  return !(b->side * b->side >= SLACK + OPENING * squares);
}

WIDEST_VECTORS static void repel_leaf(jo_forces *all, const tree *t, const box *leaf) {
  const point *own = t->points + leaf->first;
  lanes l = {0};
  for (int i = 0; i < leaf->count; i++) {
    l.x[i] = own[i].at[0];
    l.y[i] = own[i].at[1];
  }
  for (const box *b = t->boxes; b < t->boxes + t->box_count;) {
    bool far = is_far(b, leaf);
    if (far) feel(&l, b->centre, (float)b->count);
    for (int i = 0; !far && b->count <= LEAF && i < b->count; i++)
      feel(&l, t->points[b->first + i].at, 1);
    b = far ? t->boxes + b->after : b + 1;
  }
  for (int i = 0; i < leaf->count; i++) {
    jo_forces *forces = &all[own[i].index];
    forces->push[0] = l.push_x[i];
    forces->push[1] = l.push_y[i];
    forces->weight = l.weight[i] - 1; /* it has felt itself */
  }
}

jo_status jo_tsne_repel(jo_forces *all, const float *coordinates, int count) {
  JO_FREED point *points = NULL;
  JO_FREED box *boxes = NULL;
  JO_TRY(JO_ALLOCATE(points, count));
  JO_TRY(JO_ALLOCATE(boxes, 2 * (size_t)count));
  for (int i = 0; i < count; i++) points[i] = (point){{coordinates[i], coordinates[count + i]}, i};
  tree t = {points, boxes, 0};
  grow(&t, 0, count, 0);
#pragma omp parallel for schedule(dynamic, 64)
  for (int32_t b = 0; b < t.box_count; b++)
    if (boxes[b].count <= LEAF) repel_leaf(all, &t, &boxes[b]);
  return JO_OK;
}
