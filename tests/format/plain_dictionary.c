/* Sections 6 and 9. */
#include "format/plain_blob.h"

enum { WIDE_TAG = 7, WIDE_FORM = 31 };

static spk_value narrow_value(plain_blob *blob, uint32_t tag, uint16_t p) {
    switch (tag) {
    case 0: return spk_stack(SPK_REF, 8 * p);
    case 1: return spk_reg(SPK_REF, p);
    case 2: return spk_literal(SPK_REF, p);
    case 3: return spk_reg(SPK_I32, p);
    case 4: return spk_stack(SPK_WORD, 4 * p);
    case 5: return spk_const(SPK_I32, p);
    case 6: return spk_stack(SPK_REF, -8 - 8 * p);
    case 8: return spk_stack(SPK_CREF, 4 * p);
    case 9: return spk_reg(SPK_CREF, p);
    case 10: return spk_reg(SPK_I64, p);
    case 11: return spk_stack(SPK_I64, 8 * p);
    case 12: return spk_stack(SPK_I32, 4 * p);
    case 13: return spk_node_ref(p);
    case 14: return spk_const(SPK_I64, p);
    case 15: return spk_const(SPK_I32, UINT64_MAX - p);
    case 16: return spk_reg(SPK_F64, p);
    case 17: return spk_stack(SPK_F64, 8 * p);
    case 18: return spk_reg(SPK_F32, p);
    case 19: return spk_stack(SPK_F32, 4 * p);
    case 20: return spk_reg(SPK_BOOL, p);
    case 21: return spk_stack(SPK_BOOL, 4 * p);
    case 22: return spk_reg(SPK_U32, p);
    case 23: return spk_stack(SPK_U32, 4 * p);
    case 24: return spk_reg(SPK_WORD, p);
    case 25: return spk_stack(SPK_REF, 4 * p);
    case 26: return spk_const(SPK_REF, p);
    case 27: return spk_marker(p);
    case 28: return spk_stack(SPK_WORD, -4 - 4 * p);
    case 29: return spk_stack(SPK_I32, -4 - 4 * p);
    case 30: return spk_stack(SPK_I64, -8 - 8 * p);
    case 31: return spk_stack(SPK_F64, -8 - 8 * p);
    default: plain_fail(blob, "a tag is in the table");
    }
}

static int32_t offset_of_form(uint32_t form, uint16_t p) {
    const int32_t offsets[] = {8 * p, -8 - 8 * p, 4 * p, -4 - 4 * p, p, -1 - p};
    return offsets[form - 1];
}

static spk_value own_tags_value(plain_blob *blob, plain_tag tag, uint16_t p) {
    uint32_t f = tag.form / 32U;
    uint16_t r = tag.form % 32;
    plain_require(blob, f != 0 || r <= 11, "a tag that is used has a valid form");
    plain_require(blob, tag.type == 0 || (tag.form != 10 && tag.form != 11),
                  "the tag of a node or a marker has type 0");
    blob->forms->tag_forms[f ? 11 + f : r]++;
    if (f != 0) {
        return f <= 4 ? spk_mem(tag.type, offset_of_form(f, p), r)
                      : spk_address(tag.type, offset_of_form(f - 4, p), r);
    }
    switch (tag.form) {
    case 0: return spk_reg(tag.type, p);
    case 7: return spk_const(tag.type, p);
    case 8: return spk_const(tag.type, UINT64_MAX - p);
    case 9: return spk_literal(tag.type, p);
    case 10: return spk_node_ref(p);
    case 11: return spk_marker(p);
    default: return spk_stack(tag.type, offset_of_form(tag.form, p));
    }
}

static spk_value read_wide_value(plain_cursor *in) {
    uint8_t kind = (uint8_t)(plain_field(in, 3) + 1);
    spk_value value = {.kind = kind};
    in->blob->forms->wide_kinds[kind - 1]++;
    if (kind != SPK_NODE && kind != SPK_MARKER) {
        bool is_host_type = plain_bit(in);
        value.type = (uint8_t)plain_field(in, is_host_type ? 8 : 4);
        plain_meet(in->blob, FORM_HOST_TYPE, is_host_type);
    }
    if (kind == SPK_REG || kind == SPK_MEM || kind == SPK_ADDRESS) {
        value.reg = (uint16_t)plain_scaled(in, 3);
    }
    if (kind == SPK_STACK || kind == SPK_MEM || kind == SPK_ADDRESS) {
        int64_t a = plain_signed(plain_number(in));
        uint64_t b = plain_number(in);
        plain_require(in->blob, b <= 7, "the rest of an offset is from 0 to 7");
        value.offset = (int32_t)(8 * a + (int64_t)b);
    }
    if (kind == SPK_LITERAL || kind == SPK_NODE || kind == SPK_MARKER) {
        value.index = (uint32_t)plain_sized(in);
    }
    if (kind == SPK_CONST) {
        value.bits = (uint64_t)plain_signed(plain_sized(in));
    }
    return value;
}

static spk_root read_wide_entry(plain_cursor *in) {
    uint64_t start = in->bit;
    uint64_t kind = plain_number(in);
    plain_require(in->blob, kind <= (in->blob->header.has_new_kinds ? 3 : 2),
                  "a wide entry is of a kind that the blob may have");
    spk_root entry = {.kind = (uint32_t)kind};
    entry.place = read_wide_value(in);
    if (kind != SPK_ROOT_PLAIN) {
        entry.other = read_wide_value(in);
    }
    plain_padding(in, start);
    plain_meet(in->blob, FORM_WIDE_VALUE, kind == SPK_ROOT_PLAIN);
    plain_meet(in->blob, FORM_WIDE_DERIVED_ROOT, kind == SPK_ROOT_DERIVED);
    plain_meet(in->blob, FORM_WIDE_SAVED_REGISTER, kind == SPK_ROOT_SAVED);
    plain_meet(in->blob, FORM_WIDE_TAGGED_ROOT, kind == SPK_ROOT_TAGGED);
    return entry;
}

void plain_read_dictionary(plain_cursor *in) {
    plain_blob *blob = in->blob;
    const plain_header *h = &blob->header;
    blob->dictionary = model_allocate(blob->unit, h->entries, sizeof *blob->dictionary);
    plain_cursor wide = {blob, blob->pcs_start};
    bool has_met_wide = false;
    plain_require(blob, h->own_tags == 0 || blob->bit_count / 8 > 2U << h->tag_width,
                  "a blob with own tags has room for every tag of its width");
    for (uint32_t i = 0; i < h->entries; i++) {
        uint32_t tag = plain_field(in, h->tag_width);
        uint64_t p = plain_field(in, h->payload_width);
        blob->forms->tags[tag] += h->own_tags == 0;
        plain_require(blob, h->own_tags == 0 || tag < h->own_tags, "a tag is one of the own tags");
        if (h->own_tags ? blob->own_tags[tag].form != WIDE_FORM : tag != WIDE_TAG) {
            plain_require(blob, p < 65536, "a payload is below 65,536");
            blob->dictionary[i].place = h->own_tags
                                            ? own_tags_value(blob, blob->own_tags[tag], (uint16_t)p)
                                            : narrow_value(blob, tag, (uint16_t)p);
            continue;
        }
        uint64_t start = blob->pcs_start - 8 * p;
        if (!has_met_wide) {
            wide.bit = blob->wide_start = start;
            has_met_wide = true;
        }
        plain_require(blob, wide.bit == start, "wide entries lie in the dictionary's order");
        blob->dictionary[i] = read_wide_entry(&wide);
    }
    plain_require(blob, wide.bit == blob->pcs_start, "the last wide entry ends at the pcs");
}

spk_root plain_entry(plain_blob *blob, uint64_t index) {
    plain_require(blob, index < blob->header.entries, "an index names an entry of the dictionary");
    return blob->dictionary[index];
}
