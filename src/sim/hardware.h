/* The simulated cards, as both driver libraries see them.
 *
 * A machine is a tree of files (see tree.h), and a library finds it from its own path. The file
 * `memory` there is mapped by every process: it lists the cards, and has an account for each
 * process that uses them. An account counts while a lock is held on it through a descriptor that
 * forked children inherit. So, as with the real driver, memory comes free only when its process and
 * all the children that it forked have exited or called exec. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MIB (UINT64_C(1) << 20)
#define UUID_BYTES 16
#define UUID_TEXT_SIZE sizeof "GPU-01234567-0123-0123-0123-0123456789ab"

enum {
    MOST_CARDS = 64,
    MOST_PROCESSES = 4096,
    RESERVED_MIB = 256,
    CONTEXT_MIB = 200,
    MPS_SERVER_MIB = 30,
    MOST_INSTANCES = 7,
    DESKTOP_MIB = 64, /* what the display server holds on a display card */
};

/* A card, or a MIG instance of one. An instance has its card's minor and rank. */
struct card {
    char uuid[UUID_TEXT_SIZE];
    char name[48];
    uint64_t total_bytes;
    int index; /* in PCI order, with every card visible */
    int minor;
    int speed_rank; /* 0 is the fastest */
    bool drives_display;
    int instance_count; /* if it has any, the card is in MIG mode */
    int instance;       /* the GPU instance's id, from 1; 0 for a card */
    int parent;         /* the index of its card, which for a card is its own */
};

/* How many cards in a row NVLink joins, a PCIe switch has, and a NUMA node has. With 0 there are
 * no links, no switches, and one node. */
struct wiring {
    int nvlink, pcie, numa;
};

struct cards {
    struct card items[MOST_CARDS]; /* the instances come after all the cards */
    int count;
    bool unified; /* the GPU has no memory of its own */
    bool wsl;     /* one node, dxg, leads to every card */
    struct wiring wiring;
};

/* The N of nvidia-caps/nvidia-capN for a GPU instance. Its compute instance has the next. */
static inline int instance_cap(const struct card *instance)
{
    return 3 + instance->minor * 135 + instance->instance * 9;
}

struct holding {
    _Atomic uint64_t bytes;
    _Atomic uint64_t unlisted_bytes; /* those of `bytes` that NVML shows under no process */
    _Atomic uint64_t wanted_bytes;   /* asked for and not yet granted */
    _Atomic unsigned load_percent;   /* of the time, its kernels are said to run */
    uint64_t checkpointed_bytes;     /* in host memory, while the process is checkpointed */
};

/* How far another process has got with checkpointing an account's owner. */
struct checkpoint {
    _Atomic int state;  /* a CUprocessState */
    _Atomic bool busy;  /* the owner is inside the driver */
    _Atomic bool stuck; /* a restore ran out of memory, and no other will work */
    bool lacks_cards;   /* the owner cannot reach every card's node */
};

struct memory_file {
    struct cards cards;
    _Atomic int accounts_opened;
    pid_t account_pids[MOST_PROCESSES]; /* for naming an owner that has died */
    struct holding accounts[MOST_PROCESSES][MOST_CARDS];
    struct checkpoint checkpoints[MOST_PROCESSES];
};

struct card_user {
    pid_t pid;
    uint64_t bytes;
};

/* Finds the machine. Nothing below works before this has, in this very process. */
bool hardware_attach(void);
/* Fills `cards` with those whose UUID can be read from their node, in PCI order. */
int hardware_reachable_cards(const struct card *cards[MOST_CARDS]);
/* Likewise those instances of a card whose two capabilities can be read. */
int hardware_reachable_instances(const struct card *card, const struct card **instances);
const struct cards *hardware_cards(void);
/* Makes the node nvidia-uvm if it is missing and a setuid helper could have. */
bool hardware_load_uvm(void);

/* Whether a file of this name is in the machine's directory of faults. */
bool hardware_has_fault(const char *name);
/* Takes this long if the machine has the fault "slow". */
void hardware_delay(int milliseconds);
/* Whether there is a fault NAME-N for the card, or for the card of an instance. */
bool card_has_fault(const struct card *card, const char *name);
/* The first Xid past `*offset` in the card's fault xid-N, which it moves on; 0 if there is none. */
unsigned card_next_xid(const struct card *card, long *offset);
bool card_is_lost(const struct card *card);
int card_pci_bus(const struct card *card);

/* Whether this process is, or now becomes, the one that a card in exclusive mode admits. */
bool card_take_exclusive(const struct card *card);
/* For one thread at a time. False if the card has no room. */
bool card_charge(const struct card *card, uint64_t bytes, bool listed);
void card_refund(const struct card *card, uint64_t bytes, bool listed);
/* It counts while this process has memory on the card. */
void card_set_load(const struct card *card, unsigned percent);
unsigned card_load_percent(const struct card *card);
uint64_t card_free_bytes(const struct card *card);
/* Returns how many processes hold memory on the card, and describes the first `room`. A dead
 * process whose children keep its memory is among them only with the fault "dead-pids". */
size_t card_users(const struct card *card, struct card_user *users, size_t room);

/* The account of a process, or -1 until it has had memory on a card. */
int account_of(pid_t pid);
struct checkpoint *account_checkpoint(int account);
/* NULL until this process has an account. */
struct checkpoint *own_checkpoint(void);
/* Takes all that it holds off the cards. False if some of that is unlisted, and so cannot move. */
bool account_checkpoint_memory(int account);
/* False if a card has no room. */
bool account_restore_memory(int account);
