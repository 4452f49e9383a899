//! `Random`. A seed fixes the stream for good: xoshiro256**, seeded through SplitMix64.

use rand_xoshiro::Xoshiro256StarStar;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use shared_runtime::heap::{Gc, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::crypto::zeros;
use crate::library::typed::{Answer, Octets, bad_value, typed};
use crate::library::{Arguments, id};

pub static CLASS_METHODS: &[Native] = typed! {
    /// A generator that gives the same numbers in every run.
    "seed:" |_: Value, seed: i64| Random::new(seed);
    /// A generator with a random seed.
    "new" |_: Value| Random::new(fastrand::i64(0..));
};
pub static METHODS: &[Native] = &documented![
    /// The seed that it started from.
    Native::new("seed", 1, |vm, args| random(vm, args).and_then(|random| vm[random].seed.answer(vm))),
    /// A Double from 0 up to, but not including, 1.
    Native::new("next", 1, fraction),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("draw:below:", 2, below),
    Native::new("draw:bytes:", 2, bytes),
];

struct Random {
    seed: i64,
    stream: Xoshiro256StarStar,
}

object!(Random);

impl Random {
    fn new(seed: i64) -> Random {
        Random {
            seed,
            stream: Xoshiro256StarStar::seed_from_u64(seed as u64),
        }
    }
}

impl Answer for Random {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(id::RANDOM, self).value())
    }
}

fn random(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Random>> {
    args.object(vm, 0, "Random")
}

/// The top 53 bits of a draw.
fn fraction(vm: &mut Vm, args: &[Value]) -> Outcome {
    let draw = random(vm, args).map(|random| vm.edit(random).stream.next_u64())?;
    Ok(Value::float((draw >> 11) as f64 / (1_u64 << 53) as f64))
}

/// Passes over the lowest draws, which would make small results likelier.
fn below(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (random, bound) = (random(vm, args)?, args.integer(vm, 1)?);
    let draw = (bound > 0).then(|| {
        let (bound, mut edit) = (bound as u64, vm.edit(random));
        let fair = std::iter::repeat_with(|| edit.stream.next_u64())
            .find(|&draw| draw >= bound.wrapping_neg() % bound);
        fair.map(|draw| (draw % bound) as i64)
    });
    draw.ok_or_else(|| {
        bad_value(format!(
            "Random int: needs a bound of at least 1, not {bound}"
        ))
    })
    .answer(vm)
}

/// Whole draws, each from its low byte up.
fn bytes(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (random, count) = (random(vm, args)?, args.integer(vm, 1)?);
    let filled = zeros(count).map(|mut bytes| {
        let mut edit = vm.edit(random);
        bytes.chunks_mut(8).for_each(|chunk| {
            chunk.copy_from_slice(&edit.stream.next_u64().to_le_bytes()[..chunk.len()])
        });
        Octets(bytes)
    });
    filled.answer(vm)
}
