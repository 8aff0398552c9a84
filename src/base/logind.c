#include "base/logind.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"

/* It is loaded when needed, since gpulot also runs where there is no systemd. */
#define SYSTEMD_LIBRARY "libsystemd.so.0"

/* As sd_bus_error in systemd/sd-bus.h. */
struct bus_error {
    const char *name, *message;
    int must_free;
};

bool logind_is_running(void)
{
    return file_exists("/run/systemd/seats");
}

bool logind_user_lingers(const char *user)
{
    AUTO_FREE char *reply =
        output_of((char *[]){"loginctl", "show-user", (char *)user, "--property=Linger", NULL});
    return reply && text_after(reply, "Linger=yes");
}

/* This is the call that pam_systemd makes. Going through PAM would need a file in /etc/pam.d. */
int logind_open_session(uid_t uid, struct error *err)
{
    void *library = dlopen(SYSTEMD_LIBRARY, RTLD_NOW);
    int (*bus_open)(void **) = library ? dlsym(library, "sd_bus_default_system") : NULL;
    int (*bus_call)(void *, const char *, const char *, const char *, const char *,
                    struct bus_error *, void **, const char *, ...) =
        bus_open ? dlsym(library, "sd_bus_call_method") : NULL;
    int (*message_read)(void *, const char *, ...) =
        bus_call ? dlsym(library, "sd_bus_message_read") : NULL;
    if (!message_read) {
        error_set(err, "%s", dlerror());
        return -1;
    }
    /* The reply waits for the user's systemd to start, which can take more than the usual 25 s. */
    setenv("SYSTEMD_BUS_TIMEOUT", "5min", true);
    void *bus = NULL, *reply = NULL;
    struct bus_error refusal = {0};
    int result = bus_open(&bus), fd = -1;
    if (result >= 0) /* with no desktop, seat, terminal, display, remote host or properties */
        result = bus_call(bus, "org.freedesktop.login1", "/org/freedesktop/login1",
                          "org.freedesktop.login1.Manager", "CreateSession", &refusal, &reply,
                          "uusssssussbssa(sv)", uid, getpid(), "gpulot", "unspecified",
                          "background", "", "", 0, "", "", 0, "", "", 0);
    const char *id, *object, *runtime_directory;
    if (result >= 0)
        result = message_read(reply, "sosh", &id, &object, &runtime_directory, &fd);
    if (result < 0)
        error_set(err, "logind opened no session: %s",
                  refusal.message ? refusal.message : strerror(-result));
    return fd;
}
