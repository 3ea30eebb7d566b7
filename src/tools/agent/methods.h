/* What JVMTI knows of a method, as JSON. */
#ifndef SPKI_HOTSPOT_AGENT_METHODS_H
#define SPKI_HOTSPOT_AGENT_METHODS_H

#include <jvmti.h>
#include <stdbool.h>
#include <stdio.h>

/* A string, from the JVM's modified UTF-8. */
void spki_agent_print_string(FILE *out, const char *text);

/* "java/lang/String.hashCode", or "?" for a method whose class is already gone. */
void spki_agent_print_name(FILE *out, jvmtiEnv *jvmti, jmethodID method);

/* `holder` is spelled as in "Ljava/lang/String;". */
bool spki_agent_is_method_of(jvmtiEnv *jvmti, jmethodID method, const char *holder);

/* "()I", or "" if it is not known. */
void spki_agent_print_signature(FILE *out, jvmtiEnv *jvmti, jmethodID method);

/* An object with the signature and, if the class has them, the file and the lines. */
void spki_agent_print_source(FILE *out, jvmtiEnv *jvmti, jmethodID method);

#endif
