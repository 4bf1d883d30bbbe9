/* The op aten. Its `call` comes from a stranger's file, and is vetted here as the sweep is read:
 * add_(bf16[8,64]:[1,8], bf16[64], 1). The rest of the op is in kernels/python/ksweep/aten/. */
#include "aten_operators.h"
#include "ops/ops.h"

#define MAX_ARGUMENTS (KS_MAX_OPERANDS - 1)
#define MAX_AXES 16
#define MAX_ITEMS 4096 /* of a list */
#define MAX_BYTES (1LL << 52)
#define MAX_DIGITS 19

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct {
    const char *name;
    int bytes;
    ks_dtype scalar; /* KS_INT8 where Python fills it */
} Type;

typedef struct {
    const Type *type; /* of its tensors; NULL if it has none */
    int64_t bytes;    /* of their storages, one after another and each aligned */
} Argument;

typedef struct {
    Argument arguments[MAX_ARGUMENTS];
    int count;
} Call;

static const Type types[] = {
    {"f64", 8, KS_F64},    {"f32", 4, KS_F32},
    {"f16", 2, KS_F16},    {"bf16", 2, KS_BF16},
    {"c128", 16, KS_F64},  {"c64", 8, KS_F32},
    {"fp8", 1, KS_FP8},    {"int64", 8, KS_INT8},
    {"int32", 4, KS_INT8}, {"int16", 2, KS_INT8},
    {"int8", 1, KS_INT8},  {"uint8", 1, KS_INT8},
    {"bool", 1, KS_INT8},  {0},
};

typedef struct {
    const char *text, *at;
    ks_message *why;
} Parser;

static ks_status expected(const Parser *parser, const char *what)
{
    return ks_fail(parser->why, KS_ERROR, "call: at character %d, expected %s",
                   (int)(parser->at - parser->text) + 1, what);
}

static bool take(Parser *parser, char sign)
{
    parser->at += strspn(parser->at, " ");
    if (*parser->at != sign)
        return false;
    parser->at += 1 + strspn(parser->at + 1, " ");
    return true;
}

static size_t word_length(const char *text)
{
    return strspn(text, LETTERS) ? strspn(text, LETTERS DIGITS) : 0;
}

static bool is_word(const char *text, const char *word)
{
    return word_length(text) == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static ks_status parse_count(Parser *parser, int64_t *count)
{
    size_t length = strspn(parser->at, DIGITS);
    if (length == 0 || length >= MAX_DIGITS)
        return expected(parser, "a whole number, from 0 to below 10^18");
    *count = strtoll(parser->at, NULL, 10);
    parser->at += length;
    return KS_OK;
}

/* After the opening bracket. */
static ks_status parse_extents(Parser *parser, int64_t *extents, int *axes)
{
    for (*axes = 0; !take(parser, ']'); ++*axes) {
        if (*axes == MAX_AXES || (*axes > 0 && !take(parser, ',')))
            return expected(parser, *axes == MAX_AXES ? "at most 16 axes" : "a comma or ]");
        KS_TRY(parse_count(parser, &extents[*axes]));
    }
    return KS_OK;
}

/* After the type and its bracket. `span` counts the elements from the first to the last. */
static ks_status parse_shape(Parser *parser, int64_t *span)
{
    int64_t dims[MAX_AXES] = {0}, strides[MAX_AXES] = {0}, count = 1;
    int axes = 0, stride_count = 0;
    KS_TRY(parse_extents(parser, dims, &axes));
    for (int axis = axes - 1; axis >= 0; axis--) {
        strides[axis] = count;
        count = ks_times(count, dims[axis]);
    }
    if (take(parser, ':')) {
        if (!take(parser, '['))
            return expected(parser, "strides, as in f32[2,3]:[1,2]");
        KS_TRY(parse_extents(parser, strides, &stride_count));
        if (stride_count != axes)
            return expected(parser, "a stride for each axis");
    }
    *span = count > 0;
    for (int axis = 0; count > 0 && axis < axes; axis++) {
        int64_t reach = ks_times(dims[axis] - 1, strides[axis]);
        if (count > MAX_BYTES || reach > MAX_BYTES)
            return expected(parser, "a tensor that some device could hold");
        *span += reach;
    }
    return KS_OK;
}

static ks_status parse_tensor(Parser *parser, Argument *argument, int64_t *bytes)
{
    const Type *type = types;
    while (type->name && !is_word(parser->at, type->name))
        type++;
    if (!type->name)
        return expected(parser, "f64, f32, f16, bf16, c128, c64, fp8, int64, int32, int16, int8, "
                                "uint8 or bool");
    if (argument->type && argument->type != type)
        return expected(parser, "the type of the list's other tensors");
    argument->type = type;
    parser->at += strlen(type->name);
    take(parser, '[');
    int64_t span = 0;
    KS_TRY(parse_shape(parser, &span));
    *bytes = (span * type->bytes + KS_ALIGNMENT - 1) / KS_ALIGNMENT * KS_ALIGNMENT;
    return KS_OK;
}

static ks_status parse_number(Parser *parser)
{
    const char *end = parser->at + (*parser->at == '-');
    size_t digits = strspn(end, DIGITS);
    if (strncmp(end, "inf", 3) == 0) {
        parser->at = end + 3;
        return KS_OK;
    }
    if (digits == 0 || digits > MAX_DIGITS)
        return expected(parser, "a tensor, a number, a word or a list of them");
    end += digits;
    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    const char *exponent = *end == 'e' ? end + 1 + (end[1] == '-' || end[1] == '+') : "";
    parser->at = strspn(exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : end;
    return KS_OK;
}

static ks_status parse_item(Parser *parser, Argument *argument, int64_t *bytes)
{
    size_t length = word_length(parser->at);
    if (length > 0 && parser->at[length] == '[')
        return parse_tensor(parser, argument, bytes);
    parser->at += length;
    return length > 0 ? KS_OK : parse_number(parser);
}

static ks_status parse_argument(Parser *parser, Argument *argument)
{
    if (!take(parser, '['))
        return parse_item(parser, argument, &argument->bytes);
    for (int64_t items = 0; !take(parser, ']');) {
        int64_t bytes = 0, times = 1;
        if (items > 0 && !take(parser, ','))
            return expected(parser, "a comma or ]");
        KS_TRY(parse_item(parser, argument, &bytes));
        KS_TRY(take(parser, '*') ? parse_count(parser, &times) : KS_OK);
        items += times;
        if (times == 0 || items > MAX_ITEMS || ks_times(bytes, times) > MAX_BYTES)
            return expected(parser, "a list of 1 to 4096 items that some device could hold");
        argument->bytes += bytes * times;
    }
    return KS_OK;
}

static ks_status parse_call(const char *text, Call *call, ks_message *why)
{
    size_t length = word_length(text);
    Parser parser = {text, text + length, why};
    if (length == 0 || !take(&parser, '('))
        return expected(&parser, "an operator and its arguments, as in add(f32[4,8], f32[8], 1)");
    const char *const *name = ks_aten_operators;
    while (*name && !is_word(text, *name))
        name++;
    if (!*name)
        return ks_fail(why, KS_ERROR, "call: %.*s is not among the operators that aten may call",
                       (int)(length < 64 ? length : 64), text);
    for (; !take(&parser, ')'); call->count++) {
        if (call->count == MAX_ARGUMENTS || (call->count > 0 && !take(&parser, ',')))
            return expected(&parser, call->count < MAX_ARGUMENTS ? "a comma or )" : ")");
        KS_TRY(parse_argument(&parser, &call->arguments[call->count]));
    }
    return *parser.at ? expected(&parser, "the end") : KS_OK;
}

/* That of the first floating-point tensor. A sweep's dtype only says whether f32 is tf32. */
static ks_dtype dtype_of(const ks_problem *problem)
{
    Call call = {0};
    parse_call(ks_text(&problem->params, "call"), &call, &(ks_message){""});
    for (int i = 0; i < call.count; i++) {
        const Type *type = call.arguments[i].type;
        if (type && type->scalar != KS_INT8)
            return type->scalar == KS_F32 && problem->dtype == KS_TF32 ? KS_TF32 : type->scalar;
    }
    return KS_INT8;
}

/* No rate is claimed: an operator may read any part of its tensors. */
static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    Call call = {0};
    KS_TRY(parse_call(ks_text(&problem->params, "call"), &call, why));
    for (const Argument *argument = call.arguments; argument < call.arguments + call.count;
         argument++) {
        if (!argument->type)
            continue;
        ks_dtype scalar = argument->type->scalar;
        int64_t bytes = argument->bytes ? argument->bytes : KS_ALIGNMENT;
        ks_add_operand(work, KS_ACTIVATION, scalar, bytes / ks_dtype_bytes(scalar));
    }
    if (work->operand_count == 0)
        return ks_fail(why, KS_ERROR, "call: without a tensor, it would not run on the device");
    work->duration_s = ks_operands_bytes(work) / 1e11;
    ks_add_operand(work, KS_OUTPUT, KS_INT8, 1);
    return KS_OK;
}

static const ks_param params[] = {
    {"call", "an operator with its arguments, as in add(f32[4,8], f32[8], 1)", KS_STRING,
     .required = true},
    {0},
};

const ks_op ks_aten_op = {
    .name = "aten",
    .help = "one operator of PyTorch, as a trace recorded it",
    .tier = 1,
    .params = params,
    .describe = describe,
    .python = "ksweep/aten/op.py",
    .dtype_of = dtype_of,
    .keeps_outputs = true,
};
