//! Ranges. One is held as a row of three numbers, so it needs nothing special to cross between isolates.

use shared_runtime::documented;
use shared_runtime::heap::{Heap, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{RANGE_ERROR, Raise, TYPE_ERROR};
use super::native::{Answer, function, method};
use super::{RANGE, number, show};

pub static LITERAL: Native = function!("range", between);
/// How many numbers `start..end` has, or a fraction less.
pub static DISTANCE: Native = function!("range", |vm: &mut Vm, start: Value, end: Value| between(
    vm, start, end
)
.map(Range::distance));

/// A method whose receiver is read as a [`Range`].
macro_rules! of_range {
    ($name:literal, |$vm:pat_param, $range:ident $(, $argument:ident: $type:ty)?| $body:expr) => {
        method!($name, |vm: &mut Vm, this: Value $(, $argument: $type)?| {
            let ($range, $vm) = (Range::of(vm, this).unwrap_or_default(), vm);
            $body
        })
    };
}

pub static METHODS: [Native; 7] = documented![
    /// Where it starts.
    of_range!("lower", |_, range| range.start),
    /// Where it ends.
    of_range!("upper", |_, range| range.end),
    /// The distance between its ends.
    of_range!("range", |_, range| range.distance()),
    /// Its step.
    of_range!("get_step", |_, range| range.step),
    /// `number` Whether the number lies between its ends, both included.
    of_range!("within", |_, range, x: f64| (range.start.min(range.end)..=range.start.max(range.end))
        .contains(&x)),
    /// `size` The same range, with another step.
    of_range!("step", |vm, range, step: f64| with_step(vm, range, step)),
    /// A list of its numbers, in steps of one.
    of_range!("to_list", |vm, range| to_list(vm, range)),
];

/// It leaves out `end`, and counts down if that is the smaller.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Range {
    pub start: f64,
    pub end: f64,
    step: f64,
}

impl Range {
    pub fn of(heap: &Heap, value: Value) -> Option<Range> {
        let &[start, end, step] = &heap.get::<List>(value).filter(|_| value.class() == RANGE)?[..]
        else {
            return None;
        };
        Some(Range {
            start: start.as_number()?,
            end: end.as_number()?,
            step: step.as_number()?,
        })
    }

    fn distance(self) -> f64 {
        (self.end - self.start).abs()
    }

    pub fn item(self, index: usize) -> Option<Value> {
        let gone = index as f64 * self.step;
        (gone < self.distance())
            .then(|| number::from_float(self.start + gone.copysign(self.end - self.start)))
    }
}

impl Answer for Range {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(vm
            .alloc(
                RANGE,
                List::from([self.start, self.end, self.step].map(Value::float).to_vec()),
            )
            .value())
    }
}

fn between(vm: &mut Vm, start: Value, end: Value) -> Outcome<Range> {
    if let (Some(start), Some(end)) = (start.as_number(), end.as_number()) {
        return Ok(Range {
            start,
            end,
            step: 1.0,
        });
    }
    let [start, end] = [start, end].map(|bound| show::type_name(vm, bound));
    vm.fail(
        TYPE_ERROR,
        format!("the bounds of a range must be numbers, got {start} and {end}"),
    )
}

fn with_step(vm: &mut Vm, range: Range, step: f64) -> Outcome<Range> {
    if step > 0.0 && step.is_finite() {
        return Ok(Range { step, ..range });
    }
    vm.fail(
        RANGE_ERROR,
        format!("the step of a range must be more than zero, got {step}"),
    )
}

/// Ignores any step.
fn to_list(vm: &mut Vm, range: Range) -> Outcome<Vec<Value>> {
    vm.check_items(range.distance() as usize)?;
    Ok((0..)
        .map_while(|index| Range { step: 1.0, ..range }.item(index))
        .collect())
}
