#include "exit_fixture.h"

spk_exit_options options;
spk_slot_rule rules[256];
spk_exit *exits;
spk_exit_unit exit_unit;
uint64_t literals[LITERAL_COUNT];
uint64_t slots[SLOT_COUNT];
spk_exit_target target;

static bool box(void *context, const spk_datum *value, spk_datum *out) {
    uint32_t tag = BOXED_TAG + (value->form == SPK_DATUM_BITS ? (uint32_t)value->bits : 0);
    out->form = SPK_DATUM_HANDLE;
    return host.allocate(context, &(spk_datum){0}, tag, 0, &out->handle);
}

static uint64_t slot_of(void *context, const spk_datum *handle) {
    (void)context;
    return address_of(number_of(handle));
}

void set_up_exits(void) {
    set_up();
    options = (spk_exit_options){.struct_size = sizeof options,
                                 .types = types,
                                 .rules = rules,
                                 .host = &host,
                                 .box = box,
                                 .slot_of = slot_of};
    exit_unit = (spk_exit_unit){.literals = literals, .literal_count = LITERAL_COUNT};
    target = (spk_exit_target){slots, SLOT_COUNT, NULL};
}

void tear_down_exits(void) {
    spk_exit_destroy(exits);
    tear_down();
}

void prepare_exit(void) {
    exit_unit.version += blob == NULL; /* the new blob may get the last one's address */
    finish_site();
    exit_unit.blob = blob;
    exit_unit.blob_size = blob_size;
    if (!exits) {
        spk_allocator allocator = test_allocator(&heap);
        exits = spk_exit_create(&options, &allocator);
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        slots[i] = UNTOUCHED;
    }
}

spk_status take_exit(void) {
    prepare_exit();
    return spk_exit_at_site(exits, &exit_unit, 0, &machine, &target, &error);
}

void expect_exit(bool is_direct) {
    cr_assert_eq(take_exit(), SPK_OK, "%s", error.message);
    cr_assert_eq(target.result->direct, is_direct);
    cr_assert(vm.live_handles == 0 && spk_exit_depth(exits) == 0);
}

void expect_slots(const uint64_t *expected, size_t count) {
    cr_assert_eq(target.result->slot_count, count);
    for (size_t i = 0; i < count; i++) {
        cr_assert_eq(slots[i], expected[i], "slot %zu is %llx, not %llx", i,
                     (unsigned long long)slots[i], (unsigned long long)expected[i]);
    }
    expect_untouched_from(count);
}

void expect_untouched_from(size_t slot) {
    while (slot < SLOT_COUNT && slots[slot] == UNTOUCHED) {
        slot++;
    }
    cr_assert_eq(slot, SLOT_COUNT, "slot %zu was written", slot);
}
