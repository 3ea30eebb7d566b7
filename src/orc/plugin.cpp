/* The JITLink plugin: it reads each linked graph, and keeps its units in the code map for as long
 * as their memory lives. */
#include "function.hpp"

#include <list>
#include <llvm/ExecutionEngine/Orc/Debugging/DebugInfoSupport.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <mutex>

namespace scopepack {

namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;
namespace shared = llvm::orc::shared;
using llvm::BitmaskEnumDetail::operator&;
using llvm::BitmaskEnumDetail::operator|;

constexpr const char *stack_maps_section = ".llvm_stackmaps";
constexpr const char *unwind_section = ".eh_frame";
constexpr const char *entries_section = ".scopepack_entries";

llvm::Error out_of_memory() {
    return failure(spk_status_text(SPK_ERROR_MEMORY));
}

/* ---- Reading a graph ---- */

/* Nothing refers to these sections, so JITLink would drop them. */
llvm::Error keep_tables(jitlink::LinkGraph &graph) {
    for (const char *name : {stack_maps_section, unwind_section}) {
        if (jitlink::Section *section = graph.findSectionByName(name)) {
            for (jitlink::Block *block : section->blocks()) {
                graph.addAnonymousSymbol(*block, 0, 0, false, true);
            }
        }
    }
    return orc::preserveDebugSections(graph);
}

struct SectionCopy {
    uint64_t address = 0;
    std::string bytes;
};

SectionCopy copy_section(jitlink::LinkGraph &graph, const char *name) {
    SectionCopy copy;
    if (jitlink::Section *section = graph.findSectionByName(name)) {
        jitlink::SectionRange range(*section);
        copy = {range.getStart().getValue(), std::string(range.getSize(), 0)};
        for (jitlink::Block *block : section->blocks()) {
            llvm::copy(block->getContent(), &copy.bytes[block->getAddress() - range.getStart()]);
        }
    }
    return copy;
}

/* Returns where the graph's code is. */
std::vector<Span> find_functions(jitlink::LinkGraph &graph, const OrcOptions &options,
                                 Functions &functions) {
    std::vector<Span> code;
    for (jitlink::Section &section : graph.sections()) {
        if ((section.getMemProt() & orc::MemProt::Exec) == orc::MemProt::None) {
            continue;
        }
        for (jitlink::Block *block : section.blocks()) {
            code.emplace_back(block->getRange().Start.getValue(), block->getRange().End.getValue());
        }
        for (jitlink::Symbol *symbol : section.symbols()) {
            if (symbol->hasName() && symbol->isCallable() && symbol->getSize() > 0) {
                Function &function = functions[symbol->getAddress().getValue()];
                function.name = symbol->getName();
                function.size = symbol->getSize();
                function.method = options.method_of ? options.method_of(function.name) : no_method;
            }
        }
    }
    return code;
}

llvm::Expected<std::vector<Unit>> read_graph(jitlink::LinkGraph &graph, const OrcOptions &options) {
    Functions functions;
    std::vector<Span> code = find_functions(graph, options, functions);
    SectionCopy unwind_table = copy_section(graph, unwind_section);
    if (llvm::Error error =
            read_unwind_table(unwind_table.bytes, unwind_table.address, functions)) {
        return error;
    }
    if (graph.findSectionByName(".debug_info")) {
        auto debug_info = orc::createDWARFContext(graph);
        if (!debug_info) {
            return debug_info.takeError();
        }
        read_positions(*debug_info->first, options, functions);
    }
    return record_units(code, functions, copy_section(graph, stack_maps_section).bytes, options);
}

/* ---- The plugin ---- */

class Plugin : public OrcRuntime::State, public orc::ObjectLinkingLayer::Plugin {
  public:
    Plugin(orc::ObjectLinkingLayer &its_layer, orc::JITDylib &its_library)
        : layer(its_layer), library(its_library) {
    }

    ~Plugin() override {
        free_removed_blobs();
        for (const auto &[key, units] : freed) {
            for (const Unit &unit : units) {
                delete[] static_cast<const uint8_t *>(unit.code.blob);
            }
        }
    }

    void modifyPassConfig(orc::MaterializationResponsibility &link, jitlink::LinkGraph &graph,
                          jitlink::PassConfiguration &passes) override {
        if (!graph.findSectionByName(entries_section)) {
            passes.PrePrunePasses.push_back(keep_tables);
            passes.PostFixupPasses.push_back(
                [this, &link](jitlink::LinkGraph &linked) { return prepare(link, linked); });
        }
    }

    llvm::Error notifyFailed(orc::MaterializationResponsibility &link) override {
        std::lock_guard lock(mutex);
        prepared.erase(&link);
        return llvm::Error::success();
    }

    /* Units follow their memory, whichever resource owns it. */
    llvm::Error notifyRemovingResources(orc::JITDylib &, orc::ResourceKey) override {
        return llvm::Error::success();
    }
    void notifyTransferringResources(orc::JITDylib &, orc::ResourceKey, orc::ResourceKey) override {
    }

    llvm::Error define_function(llvm::StringRef name, RuntimeFunction function) {
        std::unique_lock lock(mutex);
        RuntimeFunction &kept = functions.emplace_back(std::move(function));
        lock.unlock();
        return define_entry(name, enter_function, &kept);
    }

    llvm::Error define_entry(llvm::StringRef name, void (*target)(spk_stub_frame *),
                             const RuntimeFunction *function) {
        std::string code;
        auto emit = [&code](llvm::StringRef instruction, auto *address) {
            code.append(instruction).append(reinterpret_cast<char *>(&address), sizeof address);
        };
        emit("\x49\xba", function);                       /* movabs $function, %r10 */
        emit("\x49\xbb", target);                         /* movabs $target, %r11 */
        emit({"\xff\x25\0\0\0\0", 6}, spk_enter_runtime); /* jmp *0(%rip) */

        auto graph = std::make_unique<jitlink::LinkGraph>(
            name.str(), layer.getExecutionSession().getTargetTriple(),
            jitlink::getGenericEdgeKindName);
        auto &section =
            graph->createSection(entries_section, orc::MemProt::Read | orc::MemProt::Exec);
        auto &block = graph->createContentBlock(section, graph->allocateContent(code), {}, 16, 0);
        llvm::MutableArrayRef<char> kept_name = graph->allocateContent(name);
        graph->addDefinedSymbol(block, 0, {kept_name.data(), kept_name.size()}, code.size(),
                                jitlink::Linkage::Strong, jitlink::Scope::Default, true, true);
        return layer.add(library, std::move(graph));
    }

  private:
    /* Units that move from one such map to another take their node along, and allocate nothing. */
    using Modules = std::map<const void *, std::vector<Unit>>;

    /* The memory manager runs one action before the code can run, and the other just before it
     * frees it: on removal, and after a failure of which no plugin is told. */
    llvm::Error prepare(orc::MaterializationResponsibility &link, jitlink::LinkGraph &graph) {
        try {
            auto units = read_graph(graph, options);
            if (!units) {
                return units.takeError();
            }
            std::lock_guard lock(mutex);
            std::vector<Unit> &kept = prepared[&link] = std::move(*units);
            graph.allocActions().push_back(
                {action<&Plugin::add>(&link), action<&Plugin::remove>(&kept)});
            return llvm::Error::success();
        } catch (const std::bad_alloc &) { /* LLVM's frames cannot be unwound */
            return out_of_memory();
        }
    }

    /* An action's arguments are serialized, since in general it runs in another process. */
    template <llvm::Error (Plugin::*method)(const void *)>
    shared::WrapperFunctionCall action(const void *key) {
        using Address = shared::SPSExecutorAddr;
        auto run = +[](const char *data, size_t size) {
            auto call = [](orc::ExecutorAddr plugin, orc::ExecutorAddr given) {
                return (plugin.toPtr<Plugin *>()->*method)(given.toPtr<const void *>());
            };
            using Signature = shared::SPSError(Address, Address);
            return shared::WrapperFunction<Signature>::handle(data, size, call).release();
        };
        using List = shared::SPSArgList<Address, Address>;
        return llvm::cantFail(shared::WrapperFunctionCall::Create<List>(
            orc::ExecutorAddr::fromPtr(run), orc::ExecutorAddr::fromPtr(this),
            orc::ExecutorAddr::fromPtr(key)));
    }

    llvm::Error add(const void *link) {
        std::lock_guard lock(mutex);
        Modules::node_type module = prepared.extract(link);
        if (!unmap_freed_code()) { /* this code may have its addresses */
            return out_of_memory();
        }
        std::vector<Unit> &units = module.mapped();
        module.key() = &units;
        for (auto unit = units.begin(); unit != units.end(); ++unit) {
            spk_error error;
            if (spk_code_map_add(map.get(), &unit->code, &error) != SPK_OK) {
                units.erase(unit, units.end());
                freed.insert(std::move(module));
                unmap_freed_code();
                return failure(error.message);
            }
            static_cast<void>(unit->blob.release()); /* until the map gives it back */
        }
        live.insert(std::move(module));
        return llvm::Error::success();
    }

    llvm::Error remove(const void *units) {
        std::lock_guard lock(mutex);
        freed.insert(live.extract(units));
        return unmap_freed_code() ? llvm::Error::success() : out_of_memory();
    }

    /* To remove a unit takes memory. Without it, the rest wait for the next link or removal. */
    bool unmap_freed_code() {
        while (!freed.empty()) {
            std::vector<Unit> &units = freed.begin()->second;
            if (units.empty()) {
                freed.erase(freed.begin());
            } else if (spk_code_map_remove(map.get(), units.back().code.start, nullptr) == SPK_OK) {
                units.pop_back();
            } else {
                break;
            }
        }
        free_removed_blobs();
        return freed.empty();
    }

    void free_removed_blobs() {
        for (spk_code code; spk_code_map_reclaim(map.get(), &code);) {
            delete[] static_cast<const uint8_t *>(code.blob);
        }
    }

    orc::ObjectLinkingLayer &layer;
    orc::JITDylib &library;

    std::mutex mutex; /* for what follows, and so that those who change the map do not spin */
    Modules prepared; /* by their link */
    Modules live;     /* in the code map; by the address of their vector */
    Modules freed;    /* still in the code map, though their memory is gone */
    std::list<RuntimeFunction> functions;
};

} // namespace

llvm::Expected<OrcRuntime &> OrcRuntime::attach(orc::ObjectLayer &layer, orc::JITDylib &library,
                                                OrcOptions options) {
    auto *linker = llvm::dyn_cast<orc::ObjectLinkingLayer>(&layer);
    const llvm::Triple &target = layer.getExecutionSession().getTargetTriple();
    if (!linker || target.getArch() != llvm::Triple::x86_64 || !target.isOSBinFormatELF()) {
        return failure("the layer must be an ObjectLinkingLayer, for x86-64 and ELF");
    }
    if (!options.describe) {
        return failure("the options have no `describe`");
    }
    auto plugin = std::make_shared<Plugin>(*linker, library);
    plugin->options = std::move(options);
    if (!plugin->map) {
        return out_of_memory();
    }
    if (plugin->options.interpret) {
        if (auto error = plugin->define_entry("__llvm_deoptimize", enter_deoptimization, nullptr)) {
            return error;
        }
    }
    linker->addPlugin(plugin);
    return plugin->runtime;
}

llvm::Error OrcRuntime::define(llvm::StringRef name, RuntimeFunction function) {
    return static_cast<Plugin &>(state).define_function(name, std::move(function));
}

spk_code_map *OrcRuntime::code_map() const {
    return state.map.get();
}

} // namespace scopepack
