#include "core/io/deferral.h"

#include "core/tensor/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_bool save_asked, stop_asked, hurried;
static struct sigaction former_save, former_stop;
static int depth;

static void note(int number) {
  atomic_store(number == SIGTERM ? &stop_asked : &save_asked, true);
  if (number == SIGTERM && atomic_load(&hurried)) jo_interrupt_request();
}

void jo_deferral_begin(void) {
  if (depth++ > 0) return;
  struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  sigemptyset(&action.sa_mask);
  atomic_store(&save_asked, false);
  sigaction(SIGUSR1, &action, &former_save);
  sigaction(SIGTERM, NULL, &former_stop);
  if (former_stop.sa_handler != SIG_IGN) sigaction(SIGTERM, &action, NULL);
}

void jo_deferral_end(void) {
  if (depth == 0 || --depth > 0) return;
  sigaction(SIGUSR1, &former_save, NULL);
  sigaction(SIGTERM, &former_stop, NULL);
  if (!atomic_exchange(&stop_asked, false)) return;
  (void)fflush(NULL);
  (void)raise(SIGTERM);
}

bool jo_deferral_take_save(void) { return atomic_exchange(&save_asked, false); }

bool jo_deferral_stopping(void) { return atomic_load(&stop_asked); }

bool jo_deferral_hurry(bool hurry) { return atomic_exchange(&hurried, hurry); }
