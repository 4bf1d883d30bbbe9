#include "ops/norm_parts.h"

#include "ops/layout.h"

const ks_param ks_row_params[] = {
    {"rows", "rows, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"hidden", "length of a row", KS_INT, .required = true, .min = 1},
    {0},
};

const ks_param ks_image_params[] = {
    {"batch", "images in a call", KS_INT, .fallback = {1}, .min = 1},
    {"channels", "channels, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"height", "of an image", KS_INT, .fallback = {1}, .min = 1},
    {"width", "of an image", KS_INT, .fallback = {1}, .min = 1},
    {"layout", "of the images", KS_CHOICE, .choices = KS_NAMES("nchw", "nhwc")},
    {0},
};

const ks_shorthand ks_image_shorthands[] = {
    {"size", "sets height and width", KS_NAMES("height", "width")},
    {0},
};

static const char *const row_axes[] = {"row", "column"};

ks_operand *ks_add_rows(ks_work *work, ks_role role, const ks_problem *problem)
{
    const ks_values *given = &problem->params;
    return ks_name_axes(ks_add_tensor(work, role, problem->dtype,
                                      KS_DIMS(ks_int(given, "rows"), ks_int(given, "hidden")),
                                      NULL),
                        row_axes);
}

ks_operand *ks_add_images(ks_work *work, ks_role role, const ks_problem *problem)
{
    const ks_values *given = &problem->params;
    int64_t dims[] = {ks_int(given, "batch"), ks_int(given, "channels"), ks_int(given, "height"),
                      ks_int(given, "width")};
    return ks_name_axes(ks_add_tensor(work, role, problem->dtype, 4, dims,
                                      ks_layout_order((ks_layout)ks_int(given, "layout"))),
                        ks_image_axes);
}
