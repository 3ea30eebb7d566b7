/* What --trace prints. Where each value was comes from the blob, through the reader. */
#include "compiled.h"

#include <stdlib.h>

static void print_origin(FILE *out, spk_value origin) {
    static const char *const names[REGISTER_COUNT] = {
        [RBX] = "rbx", [R12] = "r12", [R13] = "r13", [R14] = "r14", [R15] = "r15"};
    const char *type = origin.type == SPK_I32 ? "i32" : "tagged";
    switch (origin.kind) {
    case SPK_REG: fprintf(out, "%s in %s", type, names[origin.reg]); break;
    case SPK_STACK: fprintf(out, "%s at rbp%+d", type, origin.offset); break;
    case SPK_NODE: fprintf(out, "node %u, rebuilt", origin.index); break;
    default: fputs("constant", out); break;
    }
}

static void print_datum(const vm *vm, const char *list, uint32_t index, const spk_datum *datum) {
    fprintf(vm->options.out, "[jit]     %s %u = ", list, index);
    print_value(vm->options.out, datum_to_value(vm, datum));
}

static void print_frame(const vm *vm, const spk_unit *unit, const spk_frame *recorded,
                        const spk_deopt_frame *rebuilt) {
    FILE *out = vm->options.out;
    for (uint32_t i = 0; i < recorded->values.count; i++) {
        bool local = i < rebuilt->local_count;
        print_datum(vm, local ? "local" : "stack", local ? i : i - rebuilt->local_count,
                    &rebuilt->locals[i]);
        fputs("  (", out);
        print_origin(out, spk_read_value(unit, &recorded->values, i));
        fputs(")\n", out);
    }
    for (uint32_t i = 0; i < rebuilt->monitor_count; i++) {
        print_datum(vm, "lock", i, &rebuilt->monitors[i].owner);
        fputs(rebuilt->monitors[i].eliminated ? "  (eliminated, retaken)\n" : "  (held)\n", out);
    }
}

void trace_deoptimized(const vm *vm, const stopped_frame *frame, const spk_deopt_result *result) {
    static const char *const guards[] = {
        [SITE_OVERFLOW] = "overflow", [SITE_TYPE] = "type", [SITE_STACK] = "stack depth"};
    if (!vm->options.trace) {
        return;
    }
    FILE *out = vm->options.out;
    const spk_unit *unit = &frame->compiled->unit;
    fprintf(out, "[jit] %s guard %s in %s, at pc %u\n", guards[spk_site_flags(unit, frame->site)],
            vm->guards_until_forced == 0 ? "forced to fail" : "failed",
            frame->compiled->function->name, (unsigned)spk_site_pc(unit, frame->site));

    size_t count = result->frame_count;
    spk_frame *innermost_first = allocate_or_exit(count, sizeof(spk_frame));
    spk_read_frames(unit, frame->site, innermost_first, count);
    for (size_t i = 0; i < count; i++) {
        const spk_deopt_frame *rebuilt = &result->frames[i];
        const function *method = vm->program->functions[rebuilt->method];
        fprintf(out, "[jit]   frame %s, line %u%s\n", method->name,
                method->code[rebuilt->position].line, i > 0 ? ", inlined" : "");
        print_frame(vm, unit, &innermost_first[count - 1 - i], rebuilt);
    }
    free(innermost_first);
    fputs("[jit] resuming in the interpreter\n", out);
}

void trace_compiled(const vm *vm, const compiled *code) {
    if (vm->options.trace) {
        fprintf(vm->options.out, "[jit] compiled %s: %zu bytes of code, %u sites in %zu bytes\n",
                code->function->name, code->code_size, spk_site_count(&code->unit),
                code->blob_size);
    }
}
