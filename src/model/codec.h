/* Records as GVariant dictionaries, for the wire and the journal. Fields go by name; those at
 * their initial value are left out, and those that the reader does not know are passed over. */
#pragma once

#include "model/records.h"

#define KS_READINGS "a(sa{sv})" /* the device's UUID, and a KsReading */

/* Encoders return a floating a{sv}. Decoders take one of any origin, and do not consume it. */
GVariant *ks_record_encode(const KsSchema *schema, const void *record);
void *ks_record_decode(const KsSchema *schema, GVariant *fields); /* g_free() it */
GVariant *ks_records_encode(const KsSchema *schema, const GPtrArray *records);
GPtrArray *ks_records_decode(const KsSchema *schema, GVariant *fields);

/* A value with its type, as bytes for a peer that is trusted. The first consumes a floating
 * `value`, and takes NULL for (). */
GBytes *ks_serialize(GVariant *value);
GVariant *ks_deserialize(GBytes *bytes);

/* With parameters, and a result with its samples. A case decodes as a result with no outcome. */
GVariant *ks_case_encode(const KsCase *spec);
GVariant *ks_result_encode(const KsResult *result);
KsResult *ks_result_decode(GVariant *fields);
