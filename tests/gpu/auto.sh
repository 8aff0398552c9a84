#!/usr/bin/env bash
# An automatic lot grows, waits and gives way, and frameworks take only what they use.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

# Two of these fit on the card with their contexts, and three do not.
THIRD_MIB=$((CARD_MIB * 36 / 100))

submit() {
    gpulot submit --gpu-mem auto -- "$@"
}

grows_and_learns() {
    local first second
    need_room 6144
    first=$(submit gpu-client alloc "$THIRD_MIB" alloc "$THIRD_MIB" check) && gpulot wait "$first" &&
        second=$(submit gpu-client alloc 2 check) && gpulot wait "$second" &&
        prints ample job_field "$first" source && prints finished_jobs job_field "$second" source &&
        (($(job_field "$second" first_mib) >= 2 * THIRD_MIB))
}

waits_for_a_fixed_lot() {
    local fixed job
    need_room 6144
    fixed=$(gpulot submit --gpu-mem "$THIRD_MIB" -- gpu-client alloc 2 touch up until end) &&
        within 20 test -e up && job=$(submit gpu-client alloc $((2 * THIRD_MIB)) check) &&
        within 20 prints true job_field "$job" waiting && touch end &&
        gpulot wait "$fixed" "$job" && prints 1 job_field "$job" attempts
}

youngest_gives_way() {
    local name ids=()
    need_room 6144
    for name in old young; do
        ids+=("$(submit gpu-client alloc "$THIRD_MIB" touch $name until go alloc "$THIRD_MIB" check)")
        within 20 test -e $name || return
    done
    touch go
    gpulot wait "${ids[@]}" && prints 1 job_field "${ids[0]}" attempts && prints 2 job_field "${ids[1]}" attempts
}

# peak_is_within LEAST_MIB MOST_MIB PYTHON-CODE
peak_is_within() {
    local job peak
    job=$(submit python3 -c "$3") && gpulot wait "$job" || return
    peak=$(job_field "$job" peak_mib)
    echo "its peak was $peak MiB, on a card of $CARD_MIB MiB"
    ((peak >= $1 && peak <= $2))
}

# takes_what_it_uses MODULE CODE: the code keeps N pieces of 256 MiB. The second job is of the same
# kind as the first, so it starts with a small lot.
takes_what_it_uses() {
    need_framework "$1"
    need_room 6144
    peak_is_within 256 $((CARD_MIB / 2)) "N = 1; import $1; $2" &&
        peak_is_within $((CARD_MIB / 2)) "$CARD_MIB" "N = $((CARD_MIB * 55 / 100 / 256)); import $1; $2"
}

framework() {
    check --limit 90 "$1 takes only what it uses, and can grow to over half the card" takes_what_it_uses "$@"
}

check "a lot grows, and the next job of its kind starts with that size" grows_and_learns
check "an allocation waits for a fixed lot to end" waits_for_a_fixed_lot
check "of two jobs that wait for each other, the younger runs again" youngest_gives_way
framework torch 'kept = [torch.ones(1 << 26, device="cuda") for _ in range(N)]'
framework jax 'kept = [(jax.numpy.ones(1 << 26) + i).block_until_ready() for i in range(N)]'
framework tensorflow 'kept = [tensorflow.ones(1 << 26) + i for i in range(N)]'
