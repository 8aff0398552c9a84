#include "node/fence/choice.h"

#include <ctype.h>
#include <strings.h>

static const char *const level_names[FENCE_LEVEL_COUNT] = {
    [FENCE_NAMESPACE] = "namespace",
    [FENCE_LANDLOCK] = "landlock",
    [FENCE_ENVIRONMENT] = "environment",
};

const char *fence_level_name(enum fence_level level)
{
    return level_names[level];
}

bool fence_level_parse(const char *text, enum fence_level *level, struct error *err)
{
    AUTO_FREE char *name = text_trimmed(text);
    for (size_t i = 0; i < COUNT(level_names); i++)
        if (strcasecmp(name, level_names[i]) == 0) {
            *level = (enum fence_level)i;
            return true;
        }
    return error_set(err, "'%s' is not a fence; choose namespace, landlock or environment", text);
}

enum need {
    NEEDS_MOUNTS = 1,
    NEEDS_SETUID = 2,
    NEEDS_OWNERS = 4,      /* needs to see the real owners and groups of files */
    STARTS_CONTAINERS = 8, /* no fence breaks it, since the job calls it through a wrapper */
    CHANGES_USER = 16,
};

static unsigned broken_by(enum fence_level level, bool root)
{
    if (level == FENCE_LANDLOCK)
        return NEEDS_MOUNTS | (root ? 0 : NEEDS_SETUID);
    return level == FENCE_NAMESPACE && !root ? NEEDS_SETUID | NEEDS_OWNERS : 0;
}

static const struct {
    const char *name;
    unsigned needs;
} programs[] = {
    {"apptainer", NEEDS_MOUNTS},
    {"singularity", NEEDS_MOUNTS},
    {"bwrap", NEEDS_MOUNTS},
    {"ch-run", NEEDS_MOUNTS},
    {"enroot", NEEDS_MOUNTS},
    {"unshare", NEEDS_MOUNTS},
    {"fusermount", NEEDS_MOUNTS | NEEDS_SETUID},
    {"fusermount3", NEEDS_MOUNTS | NEEDS_SETUID},
    {"sshfs", NEEDS_MOUNTS | NEEDS_SETUID},
    {"squashfuse", NEEDS_MOUNTS | NEEDS_SETUID},
    {"sudo", NEEDS_SETUID | CHANGES_USER},
    {"doas", NEEDS_SETUID | CHANGES_USER},
    {"newgrp", NEEDS_SETUID},
    {"ssh", NEEDS_OWNERS},
    {"scp", NEEDS_OWNERS},
    {"sftp", NEEDS_OWNERS},
    {"chgrp", NEEDS_OWNERS},
    {"docker", STARTS_CONTAINERS},
    {"docker-compose", STARTS_CONTAINERS},
    {"podman", STARTS_CONTAINERS},
};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* A set of programs: one bit for each entry of the table. */
typedef uint32_t program_set;
_Static_assert(COUNT(programs) <= 32, "a program_set has a bit for each");

static program_set program_called(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT(programs); i++)
        if (strlen(programs[i].name) == length && memcmp(programs[i].name, name, length) == 0)
            return UINT32_C(1) << i;
    return 0;
}

/* Finds the names of programs in shell text. Skips comments, directory names and URLs such as
 * docker://image. */
static program_set programs_in(const char *text, size_t size)
{
    program_set named = 0;
    for (size_t at = 0; at < size; at++) {
        size_t start = at;
        if (text[at] == '#' && (at == 0 || isspace((unsigned char)text[at - 1]))) {
            while (at < size && text[at] != '\n')
                at++;
            continue;
        }
        while (at < size && is_in_name(text[at]))
            at++;
        if (at > start && (at == size || (text[at] != '/' && text[at] != ':')))
            named |= program_called(text + start, at - start);
    }
    return named;
}

static const char *first_in_need(program_set named, unsigned needs)
{
    for (size_t i = 0; i < COUNT(programs); i++)
        if ((named >> i & 1) && (programs[i].needs & needs))
            return programs[i].name;
    return NULL;
}

struct fence_order fence_order(const enum fence_level *required, bool root,
                               const struct strings *argv, const struct buffer *script)
{
    program_set named = programs_in(script->data, script->size);
    FOR_EACH(word, argv)
        named |= programs_in(*word, strlen(*word));
    struct fence_order order = {0};
    if (first_in_need(named, CHANGES_USER))
        order.escaping_program = first_in_need(named, STARTS_CONTAINERS);
    if (required) {
        order.items[order.count++] = *required;
        return order;
    }
    const enum fence_level best_first[] = {
        root ? FENCE_NAMESPACE : FENCE_LANDLOCK,
        root ? FENCE_LANDLOCK : FENCE_NAMESPACE,
        FENCE_ENVIRONMENT,
    };
    const char *skipped_for = NULL;
    for (size_t i = 0; i < COUNT(best_first); i++) {
        const char *broken = first_in_need(named, broken_by(best_first[i], root));
        if (broken) {
            skipped_for = broken;
            continue;
        }
        order.skipped_for[order.count] = skipped_for;
        order.items[order.count++] = best_first[i];
        skipped_for = NULL;
    }
    return order;
}

/* What programs print when a need is not met: two substrings of one line, ignoring case. */
static const struct {
    enum need need;
    const char *pieces[2];
} symptoms[] = {
    {NEEDS_SETUID, {"no new privileges", ""}},
    {NEEDS_SETUID, {"sudo", "uid 0"}},
    {NEEDS_SETUID, {"sudo", "should be 0"}},
    {NEEDS_SETUID, {"setgid: ", "not permitted"}},
    {NEEDS_SETUID, {"setgid: ", "invalid argument"}},
    {NEEDS_SETUID, {"newuidmap", ""}},
    {NEEDS_SETUID, {"fusermount", "not permitted"}},
    {NEEDS_SETUID, {"starter-suid", ""}},
    {NEEDS_MOUNTS, {"mount", "not permitted"}},
    {NEEDS_MOUNTS, {"mount", "permission denied"}},
    {NEEDS_MOUNTS, {"bwrap:", "not permitted"}},
    {NEEDS_MOUNTS, {"propagation", "not permitted"}},
    {NEEDS_OWNERS, {"bad owner or permissions", ""}},
    {NEEDS_OWNERS, {"changing group", "invalid argument"}},
    {NEEDS_OWNERS, {"changing ownership", "invalid argument"}},
};

static unsigned needs_in_log(const struct strings *lines)
{
    unsigned needs = 0;
    FOR_EACH(line, lines)
        for (size_t i = 0; i < COUNT(symptoms); i++)
            if (strcasestr(*line, symptoms[i].pieces[0]) &&
                strcasestr(*line, symptoms[i].pieces[1]))
                needs |= symptoms[i].need;
    return needs;
}

const char *fence_advice(enum fence_level level, bool root, const struct buffer *log_tail)
{
    AUTO(strings) lines = {0};
    for (size_t at = 0; at < log_tail->size; at += strlen(log_tail->data + at) + 1)
        strings_split(&lines, log_tail->data + at, "\n");
    unsigned unmet = needs_in_log(&lines) & broken_by(level, root);
    if (unmet & NEEDS_SETUID)
        return "setuid programs such as sudo do not work in this fence; try --fence environment";
    if (unmet & NEEDS_MOUNTS)
        return "this fence forbids mounts, which containers need; "
               "try --fence namespace, or --fence environment";
    if (unmet & NEEDS_OWNERS)
        return "other users and groups show as nobody in this fence, which breaks ssh and chgrp; "
               "try --fence landlock, or --fence environment";
    FOR_EACH(line, &lines)
        if (level != FENCE_ENVIRONMENT && strstr(*line, "OpenEncodeSessionEx failed"))
            return "some drivers cannot encode video while GPUs are hidden; "
                   "try --fence environment";
    return NULL;
}
