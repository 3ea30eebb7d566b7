#include "deopt/machine.h"

#include "base/sized.h"

#include <inttypes.h>

static const spk_type_info standard_type_infos[] = {
    [SPK_WORD] = {sizeof(void *), SPK_CLASS_BITS, 0},
    [SPK_BOOL] = {1, SPK_CLASS_BITS, 0},
    [SPK_I8] = {1, SPK_CLASS_SIGNED, 0},
    [SPK_I16] = {2, SPK_CLASS_SIGNED, 0},
    [SPK_I32] = {4, SPK_CLASS_SIGNED, 0},
    [SPK_U32] = {4, SPK_CLASS_BITS, 0},
    [SPK_I64] = {8, SPK_CLASS_SIGNED, 0},
    [SPK_U64] = {8, SPK_CLASS_BITS, 0},
    [SPK_F32] = {4, SPK_CLASS_BITS, 0},
    [SPK_F64] = {8, SPK_CLASS_BITS, 0},
    [SPK_REF] = {sizeof(void *), SPK_CLASS_REFERENCE, 0},
    [SPK_CREF] = {4, SPK_CLASS_ENCODED, 0},
    [SPK_ADDR] = {sizeof(void *), SPK_CLASS_BITS, 0},
    [SPK_V128] = {16, SPK_CLASS_BITS, 0},
    [SPK_V256] = {32, SPK_CLASS_BITS, 0},
    [SPK_V512] = {64, SPK_CLASS_BITS, 0},
};

spk_status spki_machine_open(spk_machine *machine, const spk_machine *given, const spk_unit *unit,
                             uint32_t site, spk_error *error) {
    if (!given || !unit) {
        return spki_fail(error, SPK_ERROR_MISUSE, "no %s was given", unit ? "machine" : "unit");
    }
    if (given->struct_size == sizeof *given) {
        *machine = *given;
    } else if (SPKI_TAKE_SIZED(spk_machine, machine, given, error) != SPK_OK) {
        return SPK_ERROR_MISUSE;
    }
    if (site >= spk_site_count(unit)) {
        return spki_fail(error, SPK_ERROR_UNAVAILABLE, "the unit has no such site");
    }
    return SPK_OK;
}

spk_type_info spki_machine_type(const spk_machine *machine, uint8_t type) {
    spk_type_info info = type < SPKI_COUNT_OF(standard_type_infos)
                             ? standard_type_infos[type]
                             : (spk_type_info){0, SPK_CLASS_BITS, 0};
    if (!machine->types) {
        return info;
    }
    spk_type_info given = machine->types[type];
    if (given.width > SPK_MAX_WIDTH || given.type_class > SPK_CLASS_ENCODED) {
        return (spk_type_info){0, SPK_CLASS_BITS, 0};
    }
    info.width = given.width != 0 ? given.width : info.width;
    info.type_class = given.type_class != SPK_CLASS_DEFAULT ? given.type_class : info.type_class;
    return info;
}

spk_status spki_machine_lacks_type(uint8_t type, spk_error *error) {
    spki_fail(error, SPK_ERROR_UNSUPPORTED,
              "type %u has no width from 1 to %u, or an unknown class, in the host's table", type,
              SPK_MAX_WIDTH);
    return SPK_ERROR_UNSUPPORTED;
}

static spk_status machine_refuses(const spk_location *location, const char *why, spk_error *error) {
    spki_fail(error, SPK_ERROR_UNAVAILABLE, "the %" PRIu32 " bytes at 0x%" PRIx64 " %s",
              location->size, location->address, why);
    return SPK_ERROR_UNAVAILABLE;
}

SPKI_INLINE spk_status machine_check_bounds(const spk_machine *machine,
                                            const spk_location *location, spk_error *error) {
    if (location->data) {
        return SPK_OK;
    }
    if (!spki_is_within_bounds(machine, location->address, location->size)) {
        return machine_refuses(location, "are outside the machine's memory", error);
    }
    if (!machine->read && !spki_is_in_process(location->address, location->size)) {
        return machine_refuses(location, "are not in this process", error);
    }
    return SPK_OK;
}

/* Finds a register's least significant `width` bytes. */
SPKI_INLINE spk_status machine_locate_register(const spk_machine *machine, uint16_t reg,
                                               uint32_t width, spk_location *out,
                                               spk_error *error) {
    if (reg >= machine->register_count || machine->registers[reg].size < width) {
        spki_fail(error, SPK_ERROR_UNAVAILABLE, "register %u was not saved, or not all of it", reg);
        return SPK_ERROR_UNAVAILABLE;
    }
    const spk_register *saved = &machine->registers[reg];
    size_t skipped = spki_native_low_part(saved->size, width);
    *out = saved->data ? (spk_location){(uint8_t *)saved->data + skipped, 0, width, 0}
                       : (spk_location){NULL, saved->address + skipped, width, 0};
    return machine_check_bounds(machine, out, error);
}

/* Points `*bytes` at the location's contents, which a read callback puts in `buffer`. */
SPKI_INLINE spk_status machine_view(const spk_machine *machine, const spk_location *location,
                                    uint8_t *buffer, const void **bytes, spk_error *error) {
    if (location->data || !machine->read) {
        *bytes = spki_address_to_pointer(spki_location_address(location));
        return SPK_OK;
    }
    *bytes = buffer;
    if (!machine->read(machine->context, location->address, buffer, location->size)) {
        return machine_refuses(location, "could not be read", error);
    }
    return SPK_OK;
}

spk_status spki_machine_add_offset(const spk_machine *machine, const spk_value *value,
                                   uint64_t *out, spk_error *error) {
    uint8_t buffer[sizeof *out];
    uint32_t saved = value->reg < machine->register_count ? machine->registers[value->reg].size : 0;
    uint32_t width = saved != 0 && saved < sizeof buffer ? saved : (uint32_t)sizeof buffer;
    spk_location location;
    const void *bytes;
    spk_status status = machine_locate_register(machine, value->reg, width, &location, error);
    if (status == SPK_OK) {
        status = machine_view(machine, &location, buffer, &bytes, error);
    }
    if (status == SPK_OK) {
        *out = spki_native_load(bytes, width) + (uint64_t)(int64_t)value->offset;
    }
    return status;
}

SPKI_INLINE spk_status machine_locate_bytes(const spk_machine *machine, const spk_value *place,
                                            uint32_t width, spk_location *out, spk_error *error) {
    if (place->kind == SPK_REG) {
        return machine_locate_register(machine, place->reg, width, out, error);
    }
    *out = (spk_location){NULL, machine->frame_base + (uint64_t)(int64_t)place->offset, width, 0};
    if (place->kind == SPK_MEM) {
        spk_status status = spki_machine_add_offset(machine, place, &out->address, error);
        if (status != SPK_OK) {
            return status;
        }
    }
    return machine_check_bounds(machine, out, error);
}

spk_status spki_machine_locate(const spk_machine *machine, const spk_value *place,
                               spk_location *out, spk_error *error) {
    uint16_t width = spki_machine_type(machine, place->type).width;
    return width ? machine_locate_bytes(machine, place, width, out, error)
                 : spki_machine_lacks_type(place->type, error);
}

static spk_status machine_read_place(const spk_machine *machine, const spk_value *place,
                                     spk_type_info type, spk_datum *out, uint8_t *buffer,
                                     spk_error *error) {
    spk_location location;
    const void *bytes;
    spk_status status = machine_locate_bytes(machine, place, type.width, &location, error);
    if (status == SPK_OK) {
        status = machine_view(machine, &location, buffer, &bytes, error);
    }
    if (status != SPK_OK) {
        return status;
    }
    if (type.width <= sizeof out->bits) {
        out->bits = spki_extend(spki_native_load(bytes, type.width), type);
    } else {
        out->form = SPK_DATUM_BYTES;
        out->bytes = memmove(buffer, bytes, type.width);
    }
    return SPK_OK;
}

spk_status spki_machine_read(const spk_machine *machine, const spk_value *value, spk_type_info type,
                             spk_datum *out, uint8_t *buffer, spk_error *error) {
    if (type.width == 0) {
        return spki_machine_lacks_type(value->type, error);
    }
    *out = (spk_datum){.form = SPK_DATUM_BITS, .type = value->type, .width = type.width};
    if (spki_is_place(*value)) {
        return machine_read_place(machine, value, type, out, buffer, error);
    }
    uint64_t bits = value->bits;
    if (value->kind == SPK_ADDRESS) {
        spk_status status = spki_machine_add_offset(machine, value, &bits, error);
        if (status != SPK_OK) {
            return status;
        }
        bits = spki_extend(bits, type);
    }
    if (type.width <= sizeof bits) {
        out->bits = bits;
    } else {
        bool is_negative = type.type_class == SPK_CLASS_SIGNED && bits > INT64_MAX;
        memset(buffer, is_negative ? 0xff : 0, type.width);
        memcpy(buffer + spki_native_low_part(type.width, sizeof bits), &bits, sizeof bits);
        out->form = SPK_DATUM_BYTES;
        out->bytes = buffer;
    }
    return SPK_OK;
}
