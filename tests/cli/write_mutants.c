/* Writes an archive to standard output. Its units are all the blobs that spk_verify accepts and
 * that differ in one bit from a blob whose sites share lists but have different nodes. */
#include <scopepack/archive.h>

static void record_sites(spk_recorder *recorder) {
    for (uint32_t nodes = 1; nodes <= 4; nodes++) {
        spk_begin_site(recorder, nodes, 0);
        spk_begin_frame(recorder, 0, 0, 0);
        spk_add_value(recorder, spk_node_ref(nodes - 1));
        spk_add_monitor(recorder, spk_node_ref(0), spk_dead(), true);
        for (uint32_t i = 0; i < nodes; i++) {
            spk_begin_node(recorder, SPK_FIRST_HOST_OP, 0);
            spk_add_value(recorder, i > 0 ? spk_node_ref(i - 1) : spk_dead());
        }
        spk_add_root(recorder, spk_stack(SPK_REF, 8));
        spk_end_site(recorder);
    }
}

int main(void) {
    uint8_t blob[1024];
    size_t size = 0;
    spk_recorder *recorder = spk_recorder_create(NULL);
    record_sites(recorder);
    spk_writer output = spk_file_writer(stdout);
    spk_archive_writer *archive = spk_archive_writer_create(&output, NULL);
    bool fine = archive && spk_finish(recorder, &size) == SPK_OK &&
                spk_copy_blob(recorder, blob, sizeof blob) == SPK_OK;
    for (size_t bit = 0; fine && bit < size * 8; bit++) {
        blob[bit / 8] ^= 1U << bit % 8;
        if (spk_verify(blob, size, NULL, NULL) == SPK_OK) {
            fine = spk_archive_add(archive, NULL, (spk_bytes){blob, size}, NULL) == SPK_OK;
        }
        blob[bit / 8] ^= 1U << bit % 8;
    }
    fine = fine && spk_archive_finish(archive, NULL) == SPK_OK;
    spk_archive_writer_destroy(archive);
    spk_recorder_destroy(recorder);
    return fine ? 0 : 1;
}
