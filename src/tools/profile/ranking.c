#include "profile/ranking.h"

#include <stdlib.h>
#include <string.h>

static void *item_at(const spki_ranking *ranking, size_t index) {
    return (char *)ranking->items + index * ranking->item_size;
}

static void put(spki_ranking *ranking, size_t index, const void *item) {
    memcpy(item_at(ranking, index), item, ranking->item_size);
}

static void append(spki_ranking *ranking, size_t hole, const void *item) {
    for (; hole > 0 && ranking->order(item_at(ranking, (hole - 1) / 2), item) < 0;
         hole = (hole - 1) / 2) {
        put(ranking, hole, item_at(ranking, (hole - 1) / 2));
    }
    put(ranking, hole, item);
}

static void replace_top(spki_ranking *ranking, const void *item) {
    size_t hole = 0;
    for (size_t child = 1; child < ranking->capacity; child = 2 * hole + 1) {
        child += child + 1 < ranking->capacity &&
                 ranking->order(item_at(ranking, child), item_at(ranking, child + 1)) < 0;
        if (ranking->order(item, item_at(ranking, child)) >= 0) {
            break;
        }
        put(ranking, hole, item_at(ranking, child));
        hole = child;
    }
    put(ranking, hole, item);
}

void spki_offer(spki_ranking *ranking, const void *item) {
    if (ranking->offered < ranking->capacity) {
        append(ranking, ranking->offered, item);
    } else if (ranking->capacity > 0 && ranking->order(item, ranking->items) < 0) {
        replace_top(ranking, item);
    }
    ranking->offered++;
}

size_t spki_finish_ranking(spki_ranking *ranking) {
    size_t kept = ranking->offered < ranking->capacity ? ranking->offered : ranking->capacity;
    if (kept > 1) {
        qsort(ranking->items, kept, ranking->item_size, ranking->order);
    }
    return ranking->offered;
}
