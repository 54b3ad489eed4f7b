#include "bus_errors.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <needle/core.h>

static struct sigaction previous;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    bool is_fault = info->si_code > 0; /* and not sent by a process */
    if (is_fault ? needle_mend_fault(info->si_addr) : previous.sa_handler == SIG_IGN)
        return;
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

void catch_bus_errors(void)
{
    static atomic_flag installed = ATOMIC_FLAG_INIT;
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (!atomic_flag_test_and_set(&installed))
        sigaction(SIGBUS, &action, &previous);
}
