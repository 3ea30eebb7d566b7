/* The parts that version 2 adds to the header. */
#include "format/plain_blob.h"

enum { STEP_COLUMN, FRAME_SIZE, HAS_HANDLER, HANDLER_PC, STEP_REGISTER, RETURN_OFFSET, COLUMNS };

void plain_read_own_tags(plain_cursor *in) {
    plain_blob *blob = in->blob;
    blob->header.own_tags = plain_field(in, 5);
    for (uint32_t i = 0; i < blob->header.own_tags; i++) {
        blob->own_tags[i].form = (uint8_t)plain_field(in, 8);
        blob->own_tags[i].type = (uint8_t)plain_field(in, 8);
    }
    plain_meet(blob, FORM_OWN_TAGS, blob->header.own_tags != 0);
}

static void read_methods(plain_cursor *in) {
    plain_blob *blob = in->blob;
    uint64_t count = plain_number(in) + 1;
    plain_require(blob, count <= blob->header.calls, "there are no more methods than calls");
    blob->header.methods = (uint32_t)count;
    blob->methods = model_allocate(blob->unit, blob->header.methods, sizeof *blob->methods);
    for (uint32_t i = 0; i < count; i++) {
        blob->methods[i] = plain_field(in, blob->header.method_width);
    }
    plain_meet(blob, FORM_METHODS, true);
}

static spk_step make_step(plain_blob *blob, uint32_t kind, uint32_t reg, uint32_t return_offset) {
    plain_require(blob, kind <= SPK_STEP_UNKNOWN, "a step is of one of three kinds");
    plain_require(blob, reg < 65536 && (reg == 0 || kind == SPK_STEP_FROM_REGISTER),
                  "only a step from a register has one, and it is below 65,536");
    return (spk_step){.kind = (uint8_t)kind,
                      .reg = (uint16_t)reg,
                      .return_offset = (int32_t)plain_signed(return_offset)};
}

static void read_detail_row(plain_cursor *in, const uint32_t *widths, model_site *site) {
    plain_blob *blob = in->blob;
    uint32_t row[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        row[column] = plain_field(in, widths[column]);
    }
    site->has_step = row[STEP_COLUMN] != 0;
    if (site->has_step) {
        site->step = make_step(blob, row[STEP_COLUMN] - 1, row[STEP_REGISTER], row[RETURN_OFFSET]);
        site->step.frame_size = row[FRAME_SIZE];
    }
    plain_require(blob, row[HAS_HANDLER] <= 1, "a site has a handler, or has none");
    site->has_handler = row[HAS_HANDLER];
    site->handler = row[HANDLER_PC];
    plain_require(
        blob,
        (site->has_step || !(row[FRAME_SIZE] | row[STEP_REGISTER] | row[RETURN_OFFSET])) &&
            (site->has_handler || !row[HANDLER_PC]),
        "the details of what a site does not have are 0");
    plain_meet(blob, FORM_SITE_STEP, site->has_step);
    plain_meet(blob, FORM_HANDLER, site->has_handler);
}

static void read_site_details(plain_cursor *in) {
    plain_blob *blob = in->blob;
    uint32_t widths[COLUMNS] = {0};
    uint64_t columns = plain_number(in);
    plain_require(blob, columns <= COLUMNS, "every column of the site details is a known one");
    blob->header.detail_columns = (uint32_t)columns;
    for (uint32_t column = 0; column < columns; column++) {
        widths[column] = plain_width_code(in);
    }
    blob->details = model_allocate(blob->unit, blob->header.flags_count, sizeof *blob->details);
    for (uint32_t i = 0; i < blob->header.flags_count; i++) {
        read_detail_row(in, widths, &blob->details[i]);
    }
    plain_meet(blob, FORM_SITE_DETAILS, true);
    plain_meet(blob, FORM_FEWER_DETAIL_COLUMNS, columns < COLUMNS);
}

static void read_unit_details(plain_cursor *in) {
    plain_blob *blob = in->blob;
    model_unit *unit = blob->unit;
    uint32_t describes = plain_field(in, 2);
    uint32_t kind = plain_field(in, 2);
    uint32_t save_count = plain_field(in, 7);
    uint32_t register_width = plain_width_code(in);
    uint32_t offset_width = plain_width_code(in);
    plain_require(blob, describes <= 2, "the sites describe one of three things");
    plain_require(blob, save_count <= 64, "a unit saves at most 64 registers");
    plain_require(blob, register_width <= 16, "a register has at most 16 bits");
    uint32_t reg = plain_field(in, register_width);
    unit->step = make_step(blob, kind, reg, plain_field(in, offset_width));
    unit->describes = (spk_describes)describes;
    unit->save_count = save_count;
    for (uint32_t i = 0; i < save_count; i++) {
        unit->saves[i].reg = (uint16_t)plain_field(in, register_width);
        unit->saves[i].offset = (int32_t)plain_signed(plain_field(in, offset_width));
    }
    plain_meet(blob, FORM_UNIT_DETAILS, true);
    plain_meet(blob, FORM_UNIT_SAVES, save_count != 0);
    plain_meet(blob, FORM_SLOTS_WITH_UNIT_DETAILS, blob->header.map_mode == MODE_SLOT_MAPS);
}

void plain_read_parts(plain_cursor *in, bool has_methods, bool has_site_details, bool has_more) {
    plain_blob *blob = in->blob;
    uint64_t more_parts = has_more ? plain_number(in) : 0;
    plain_require(blob, more_parts < 4, "every part is a known one");
    if (has_methods) {
        read_methods(in);
    }
    if (has_site_details) {
        read_site_details(in);
    }
    if (more_parts & 1) {
        read_unit_details(in);
    }
    blob->header.has_new_kinds = more_parts & 2;
    plain_meet(blob, FORM_NEW_KINDS, blob->header.has_new_kinds);
}
