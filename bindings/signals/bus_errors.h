/* A handler for SIGBUS that turns the loss of a mapped index file into an error. The library leaves signals
 * to the program, so the command line, the daemon and the Python package each install this one. */
#ifndef NEEDLE_BUS_ERRORS_H
#define NEEDLE_BUS_ERRORS_H

/* Any other SIGBUS goes to the handler that was in place before. A second call does nothing. */
void catch_bus_errors(void);

#endif
