//! The one message driver, for every cipher on every back end.

use std::{array, mem};

use super::lanes::{Lanes, MAX_RATE, TILE_LEN, bits};
use super::message::{Call, Message, Operation, padded, tags_match};
use super::state::State;
use super::variant::TagLen;
use super::vector::{Cpu, Vector};

/// Runs `call` with a cipher whose lanes are split into `GROUPS` states. One loop interleaves
/// `INTERLEAVE` of those groups from each of `FRAMES` neighbouring messages, if the messages have
/// the same length.
#[inline(always)]
pub(super) fn run<
    V: Vector,
    S: State<V>,
    const GROUPS: usize,
    const INTERLEAVE: usize,
    const FRAMES: usize,
>(
    cpu: V::Cpu,
    call: Call<'_, '_>,
) {
    let Call { operation, key, tag_len, mut messages } = call;
    while !messages.is_empty() {
        let done = match messages.first_chunk_mut::<FRAMES>() {
            Some(set) if set.iter().all(|message| message.data.len() == set[0].data.len()) => {
                enter::<V, S, GROUPS, INTERLEAVE, FRAMES>(cpu, operation, key, tag_len, set)
            }
            _ => {
                let one = array::from_mut(&mut messages[0]);
                enter::<V, S, GROUPS, INTERLEAVE, 1>(cpu, operation, key, tag_len, one)
            }
        };
        messages = &mut messages[done..];
    }
}

/// Gives each operation a function of its own, and returns how many messages the operation
/// processed.
#[inline(always)]
fn enter<V: Vector, S: State<V>, const GROUPS: usize, const INTERLEAVE: usize, const N: usize>(
    cpu: V::Cpu,
    operation: Operation,
    key: &[u8],
    tag_len: TagLen,
    messages: &mut [Message<'_>; N],
) -> usize {
    match operation {
        Operation::Seal => cpu.enter(
            #[inline(always)]
            move || crypt::<V, S, GROUPS, INTERLEAVE, N, false>(cpu, key, tag_len, messages),
        ),
        Operation::Open => cpu.enter(
            #[inline(always)]
            move || crypt::<V, S, GROUPS, INTERLEAVE, N, true>(cpu, key, tag_len, messages),
        ),
        Operation::Mac => {
            for message in messages {
                mac::<V, S, GROUPS>(cpu, key, tag_len, message);
            }
        }
        Operation::FindEnd => {
            for message in messages {
                find_end::<V, S, GROUPS>(cpu, key, tag_len, message);
            }
        }
    }
    N
}

/// Seals, or opens, `N` messages of one length.
#[inline(always)]
fn crypt<
    V: Vector,
    S: State<V>,
    const GROUPS: usize,
    const INTERLEAVE: usize,
    const N: usize,
    const OPEN: bool,
>(
    cpu: V::Cpu,
    key: &[u8],
    tag_len: TagLen,
    messages: &mut [Message<'_>; N],
) {
    let rate = Lanes::<V, S, GROUPS>::RATE;
    let len = messages[0].data.len();
    let whole_len = len - len % rate;

    let mut all = [Lanes::<V, S, GROUPS>::blank(cpu); N];
    for (lanes, message) in all.iter_mut().zip(&*messages) {
        lanes.start(key, &message.nonce);
        lanes.absorb(message.associated_data);
    }

    let mut tile_start = 0;
    while tile_start < whole_len {
        let tile_end =
            if GROUPS > INTERLEAVE { whole_len.min(tile_start + TILE_LEN) } else { whole_len };
        for pass in 0..GROUPS.div_ceil(INTERLEAVE) {
            let mut tiles: [&mut [u8]; N] = array::from_fn(|_| Default::default());
            for (tile, message) in tiles.iter_mut().zip(&mut *messages) {
                *tile = &mut message.data[tile_start..tile_end];
            }
            if GROUPS == INTERLEAVE {
                crypt_tiles::<V, S, GROUPS, INTERLEAVE, N, OPEN>(
                    &mut all,
                    pass * INTERLEAVE,
                    tiles,
                );
            } else {
                apart(
                    cpu,
                    #[inline(always)]
                    || {
                        crypt_tiles::<V, S, GROUPS, INTERLEAVE, N, OPEN>(
                            &mut all,
                            pass * INTERLEAVE,
                            tiles,
                        )
                    },
                );
            }
        }
        tile_start = tile_end;
    }

    for i in 0..N {
        let message = &mut messages[i];
        all[i].crypt_partial::<OPEN>(&mut message.data[whole_len..]);
        all[i].finish(bits(message.associated_data.len()), bits(len));
        let tag = all[i].tag(tag_len);
        if OPEN {
            message.accept_or_erase(&tag);
        } else {
            message.tag = tag;
        }
    }
}

/// Compiles `work` on its own. Inlined, one group's loop would share its registers with the
/// states of the groups that are waiting.
#[inline(never)]
fn apart(cpu: impl Cpu, work: impl FnOnce()) {
    cpu.enter(work);
}

/// The hot loop: `INTERLEAVE` groups, from `first_group`, of each of `N` messages.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices unroll into registers")]
fn crypt_tiles<
    V: Vector,
    S: State<V>,
    const GROUPS: usize,
    const INTERLEAVE: usize,
    const N: usize,
    const OPEN: bool,
>(
    all: &mut [Lanes<V, S, GROUPS>; N],
    first_group: usize,
    mut tiles: [&mut [u8]; N],
) {
    let rate = Lanes::<V, S, GROUPS>::RATE;
    let cpu = all[0].cpu;
    // The loop works on copies of the states, because the compiler keeps those in registers.
    let mut states = [[all[0].groups[first_group]; INTERLEAVE]; N];
    for i in 0..N {
        for j in 0..INTERLEAVE {
            states[i][j] = all[i].groups[first_group + j];
        }
    }
    // The loop's condition tests the first tile and the last. With at most two, that is every tile,
    // which lets the compiler drop the bounds checks inside the loop.
    const { assert!(N <= 2) };
    while tiles[0].len() >= rate && tiles[N - 1].len() >= rate {
        for j in 0..INTERLEAVE {
            let group = first_group + j;
            // All loads come first. Frames lie a multiple of 4 KiB apart, so the CPU would suspect
            // one frame's load of needing another's store, and make it wait.
            let mut inputs = [Lanes::<V, S, GROUPS>::load(cpu, group, &tiles[0][..rate]); N];
            for i in 1..N {
                inputs[i] = Lanes::<V, S, GROUPS>::load(cpu, group, &tiles[i][..rate]);
            }
            for i in 0..N {
                let output =
                    Lanes::<V, S, GROUPS>::crypt::<OPEN>(cpu, &mut states[i][j], inputs[i]);
                Lanes::<V, S, GROUPS>::store(output, group, &mut tiles[i][..rate]);
            }
        }
        for i in 0..N {
            tiles[i] = &mut mem::take(&mut tiles[i])[rate..];
        }
    }
    for i in 0..N {
        for j in 0..INTERLEAVE {
            all[i].groups[first_group + j] = states[i][j];
        }
    }
}

fn mac<V: Vector, S: State<V>, const GROUPS: usize>(
    cpu: V::Cpu,
    key: &[u8],
    tag_len: TagLen,
    message: &mut Message<'_>,
) {
    cpu.enter(
        #[inline(always)]
        move || {
            let mut lanes = Lanes::<V, S, GROUPS>::blank(cpu);
            lanes.start(key, &message.nonce);
            lanes.absorb(message.associated_data);
            lanes.finish(bits(message.associated_data.len()), bits(tag_len.bytes()));
            if GROUPS * V::LANES > 1 {
                lanes.gather_tags_in_first_lane(tag_len);
            }
            message.tag = lanes.lane_tags(tag_len)[0];
        },
    );
}

/// Tries every length in one pass, by finishing a copy of the state after each byte. The data is
/// left encrypted, and is unchanged unless at least one byte follows the tag that is found.
fn find_end<V: Vector, S: State<V>, const GROUPS: usize>(
    cpu: V::Cpu,
    key: &[u8],
    tag_len: TagLen,
    message: &mut Message<'_>,
) {
    cpu.enter(
        #[inline(always)]
        move || {
            let rate = Lanes::<V, S, GROUPS>::RATE;
            let mut lanes = Lanes::<V, S, GROUPS>::blank(cpu);
            lanes.start(key, &message.nonce);
            let mut absorbed_len = 0;
            for len in 0..message.data.len().saturating_sub(tag_len.bytes()) {
                let mut rest = [0; MAX_RATE];
                let rest = &mut rest[..len - absorbed_len];
                rest.copy_from_slice(&message.data[absorbed_len..len]);
                let mut ending = lanes;
                ending.crypt_partial::<true>(rest);
                if rest.len() == rate {
                    lanes = ending;
                    absorbed_len = len;
                }
                ending.finish(0, bits(len));
                let stored_tag = padded(&message.data[len..len + tag_len.bytes()]);
                if tags_match(&ending.tag(tag_len), &stored_tag) {
                    message.data = &mut mem::take(&mut message.data)[..len];
                    return;
                }
            }
        },
    );
}
