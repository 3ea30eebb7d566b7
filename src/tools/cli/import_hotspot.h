#ifndef SPKI_CLI_IMPORT_HOTSPOT_H
#define SPKI_CLI_IMPORT_HOTSPOT_H

/* Does what `import hotspot` does, and returns its exit status. */
int cli_import_capture(const char *path, const char *output_path);

#endif
