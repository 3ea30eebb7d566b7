/* A JVMTI agent that writes each compiled method's debug info to a capture. Whatever goes wrong, it
 * says so and lets the program run on. */
#include "agent/capture_file.h"
#include "agent/line.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

/* Set before any event. */
static vm_layout layout;
static vm_flag non_safepoints; /* while an agent listens, it is on unless it was set off */

/* On the thread that asks a running JVM for what it generated before the agent came. */
static _Thread_local bool is_catching_up;

/* The clock of `perf record -k mono`. */
static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static const jvmtiCompiledMethodLoadInlineRecord *
find_inlining(const jvmtiCompiledMethodLoadRecordHeader *record) {
    while (record && record->kind != JVMTI_CMLR_INLINE_INFO) {
        record = record->next;
    }
    return (const jvmtiCompiledMethodLoadInlineRecord *)record;
}

static void capture(jvmtiEnv *jvmti, const loaded_code *loaded) {
    size_t size;
    char *line = spki_agent_format_line(jvmti, &layout.dialect, loaded, &size);
    if (line) {
        spki_capture_add(loaded->code, loaded->view.compile_id, line, size);
    } else {
        spki_capture_stop("out of memory");
    }
    free(line);
}

static void JNICALL on_load(jvmtiEnv *jvmti, jmethodID method, jint code_size, const void *code,
                            jint map_length, const jvmtiAddrLocationMap *map, const void *records) {
    (void)map_length, (void)map;
    loaded_code loaded = {.method = method,
                          .code = code,
                          .code_size = code_size,
                          .inlining = find_inlining(records),
                          .load_time = now(),
                          .describes_all_code =
                              non_safepoints == VM_FLAG_ON ||
                              (non_safepoints == VM_FLAG_OFF_BY_DEFAULT && !is_catching_up)};
    if (!spki_capture_is_open()) {
        return;
    }
    if (spki_vm_view_nmethod(&layout, code, &loaded.view)) {
        capture(jvmti, &loaded);
    } else {
        spki_capture_stop("a compiled method is not laid out as this release's should be");
    }
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint code_size) {
    if (code_size > 0 && spki_capture_is_open()) {
        capture(jvmti, &(loaded_code){.stub_name = name ? name : "?",
                                      .code = code,
                                      .code_size = code_size,
                                      .load_time = now()});
    }
}

static void JNICALL on_unload(jvmtiEnv *jvmti, jmethodID method, const void *code) {
    (void)jvmti, (void)method;
    spki_capture_set_unload_time(code, now());
}

static bool learn_layout(jvmtiEnv *jvmti) {
    /* libjvm need not be in the global namespace, but its function table leads to it. */
    Dl_info library;
    vm_structs vm = {0};
    if (dladdr(*jvmti, &library)) {
        vm.libjvm = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
    if (!vm.libjvm || !dlsym(vm.libjvm, "gHotSpotVMStructs")) {
        spki_agent_say("this VM is not HotSpot; nothing is captured");
        return false;
    }
    jint version = 0; /* JVMTI's major version is the release, from 9 on */
    (*jvmti)->GetVersionNumber(jvmti, &version);
    int release = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    const spki_hotspot_dialect *dialect = spki_hotspot_find_dialect(release);
    if (!dialect) {
        spki_agent_say(
            "HotSpot with JVMTI %d is not supported, only releases " SPKI_HOTSPOT_RELEASES
            "; nothing is captured",
            release);
        return false;
    }
    layout = spki_vm_learn_layout(&vm, dialect);
    if (vm.missing[0]) {
        spki_agent_say("this build of HotSpot does not describe %s; nothing is captured",
                       vm.missing);
        return false;
    }
    non_safepoints = spki_vm_read_flag(&layout, "DebugNonSafepoints");
    return true;
}

static jvmtiError listen(jvmtiEnv *jvmti) {
    static const jvmtiEvent events[] = {JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
                                        JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                        JVMTI_EVENT_DYNAMIC_CODE_GENERATED};
    jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1,
                                      .can_get_source_file_name = 1,
                                      .can_get_line_numbers = 1};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_load,
                                     .CompiledMethodUnload = on_unload,
                                     .DynamicCodeGenerated = on_stub};
    jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &capabilities);
    if (!error) {
        error = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    }
    for (size_t i = 0; !error && i < SPKI_COUNT_OF(events); i++) {
        error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    }
    return error;
}

/* Null if nothing will be captured. */
static jvmtiEnv *start(JavaVM *vm, const char *path) {
    jvmtiEnv *jvmti;
    if (layout.dialect.release) {
        spki_agent_say("the agent was loaded before; this second load does nothing");
    } else if (!path || !*path) {
        spki_agent_say(
            "no file was named, as in -agentpath:LIBRARY=OUT.jsonl; nothing is captured");
    } else if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK) {
        spki_agent_say("this VM has no JVMTI; nothing is captured");
    } else if (!learn_layout(jvmti) || !spki_capture_open(path)) {
        layout.dialect.release = 0;
    } else if (listen(jvmti) != JVMTI_ERROR_NONE) {
        spki_capture_stop("the VM will not report compiled methods");
    } else {
        if (non_safepoints == VM_FLAG_OFF_BY_DEFAULT) {
            spki_agent_say(
                "DebugNonSafepoints is on, which adds sites for profilers and inflates the "
                "sizes; for those of a normal run, pass -XX:+UnlockDiagnosticVMOptions "
                "-XX:-DebugNonSafepoints");
        }
        return jvmti;
    }
    return NULL;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    start(vm, options);
    return JNI_OK;
}

/* For `jcmd PID JVMTI.agent_load`, which shows the result and leaves the VM running. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    jvmtiEnv *jvmti = start(vm, options);
    is_catching_up = true;
    bool reported =
        jvmti &&
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED) == JVMTI_ERROR_NONE &&
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD) == JVMTI_ERROR_NONE;
    is_catching_up = false;
    return reported ? JNI_OK : JNI_ERR;
}
