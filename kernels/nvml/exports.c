/* nvml.h for ctypes. A process looks at one card at a time. */
#include "nvml/nvml.h"

static Card card;

KS_EXPORT bool find(const char *uuid)
{
    card = nvml_find(uuid);
    return card.handle;
}

KS_EXPORT void describe(ks_device *device)
{
    nvml_describe(card, device);
}

KS_EXPORT void sense(bool energy, ks_sensors *sensors)
{
    nvml_sense(&card, energy, sensors);
}

KS_EXPORT void count_errors(ks_errors *errors)
{
    nvml_count_errors(&card, errors);
}
