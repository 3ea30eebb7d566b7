/* The units of a code map, in a B-tree whose nodes never change once they are in it. A change
 * copies the path to its leaf, so whoever holds a root has the whole map of one moment, and needs
 * no lock. Each node is exactly as large as its items. */
#ifndef SPKI_WALK_CODE_TREE_H
#define SPKI_WALK_CODE_TREE_H

#include "base/memory.h"

#include <scopepack/walk.h>

/* The keys are followed by as many spk_code in a leaf, or pointers to children in any other node.
 * A key is the lowest start below its item. */
typedef struct spki_code_node {
    struct spki_code_node *next; /* among those that a change replaced; no reader looks at it */
    uint16_t count;
    uint8_t height;  /* 0 for a leaf */
    uint8_t removed; /* in a replaced leaf: the unit that the change removed, from 1; or 0 */
    uintptr_t keys[];
} spki_code_node;

SPKI_INLINE const spk_code *spki_node_codes(const spki_code_node *node) {
    return (const void *)(node->keys + node->count);
}

SPKI_INLINE spki_code_node *const *spki_node_children(const spki_code_node *node) {
    return (const void *)(node->keys + node->count);
}

/* The last item whose key is at most `address`, or the first item. It does not branch on a key. */
SPKI_INLINE size_t spki_node_search(const spki_code_node *node, uintptr_t address) {
    size_t at = 0;
    for (size_t count = node->count; count > 1; count -= count / 2) {
        at = node->keys[at + count / 2] <= address ? at + count / 2 : at;
    }
    return at;
}

/* The last unit that starts at or before `address`, or the first unit. Null in an empty tree. */
SPKI_INLINE const spk_code *spki_tree_nearest(const spki_code_node *node, uintptr_t address) {
    while (node) {
        size_t at = spki_node_search(node, address);
        if (node->height == 0) {
            return spki_node_codes(node) + at;
        }
        node = spki_node_children(node)[at];
    }
    return NULL;
}

/* The unit that holds `address`, or null. */
SPKI_INLINE const spk_code *spki_tree_find(const spki_code_node *root, uintptr_t address) {
    const spk_code *code = spki_tree_nearest(root, address);
    return code && address - code->start < code->size ? code : NULL;
}

/* Makes `*root` a tree with `added`, which overlaps no unit; or, if that is null, a tree without
 * the unit at `start`, which exists. The nodes that the new tree does not share go onto the list
 * `*replaced`. False, with nothing changed, when out of memory. */
bool spki_tree_change(const spk_allocator *allocator, spki_code_node **root, uintptr_t start,
                      const spk_code *added, spki_code_node **replaced);

void spki_release_node(const spk_allocator *allocator, spki_code_node *node);
void spki_release_nodes(const spk_allocator *allocator, spki_code_node *list);
void spki_release_tree(const spk_allocator *allocator, spki_code_node *root);

#endif
