/* What a profile calls the methods of an archived unit. */
#ifndef SPKI_PROFILE_METHOD_NAMES_H
#define SPKI_PROFILE_METHOD_NAMES_H

#include "io/binary.h"
#include "profile/code_index.h"

/* Appends the name, which is the same in every run: a JVM's hidden class loses its address. With
 * `with_signature` overloads differ. `call` is null for a unit whose sites name no method. */
void spki_put_method_name(spki_byte_builder *out, const spki_opened_unit *opened,
                          const spk_call *call, bool is_outermost, bool with_signature);

#endif
