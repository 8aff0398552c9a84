/* Opening and closing the machine's ledgers. Opening a card's node starts the card and blocks its
 * reset, so a ledger is read only while the sampler has the card open too, or some job does. */
#pragma once

#include "node/machine/state.h"

/* These open a ledger on first use, and return NULL, with `err`, if they
 * cannot. */
const struct ledger *machine_host_ledger(struct machine *machine, struct error *err);
const struct ledger *machine_ledger_for_claim(struct machine *machine, size_t card,
                                              struct error *err);
/* The same, for reading alone. A card that is released, and that no job has announced, stays
 * closed: its ledger is an empty one. */
const struct ledger *machine_card_ledger(struct machine *machine, size_t card, struct error *err);

/* An open node blocks its card's reset, so a process that goes on living calls one of these two. */
void machine_close_cards(struct machine *machine);
/* Closes the cards that machine_card_ledger() would not open now. Returns whether any stay open, in
 * which case it is to be called again within a second. */
bool machine_close_unused_cards(struct machine *machine);
