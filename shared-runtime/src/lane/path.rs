//! Finding where in a message lies the part that could not cross. It runs only for a report.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::Policy;
use crate::code::{Global, Symbol};
use crate::heap::{Bound, Dict, List, Value};
use crate::vm::Vm;

/// Of a longer path, only this many steps at each end are shown.
const SHOWN_STEPS: usize = 8;
/// How much of a long key is shown.
const SHOWN_BYTES: usize = 40;

#[derive(Clone, Copy)]
enum Step {
    /// The root with this index.
    Root(usize),
    Index(usize),
    Key(Value),
    /// The value is itself a key.
    InKeys,
    Field(Symbol),
    Receiver,
    /// A variable that the function of this name captures.
    Captured(Symbol),
    /// A global that a function names.
    Global(Global),
    /// Nothing that a program would write.
    Unseen,
}

impl Vm {
    /// A hint that gives the shortest path to `part` from one of the named roots, such as ``message['jobs'][2]``.
    /// There is none if the part is the only root.
    pub fn locate(
        &self,
        part: Value,
        roots: &[(String, Value)],
        policy: &impl Policy,
    ) -> Option<String> {
        // Each step that has been taken, with the index of the one before.
        let mut taken: Vec<(Step, Option<usize>)> =
            (0..roots.len()).map(|at| (Step::Root(at), None)).collect();
        let mut pending: VecDeque<(usize, Value)> =
            roots.iter().map(|&(_, root)| root).enumerate().collect();
        let mut seen = HashSet::default();
        let last = loop {
            let (at, value) = pending.pop_front()?;
            if value == part {
                break at;
            }
            for (step, inner) in self.parts_of(value, policy) {
                if inner == part || inner.is_object() && seen.insert(inner.bits()) {
                    pending.push_back((taken.len(), inner));
                    taken.push((step, Some(at)));
                }
            }
        };
        let mut steps: Vec<Step> = std::iter::successors(Some(last), |&at| taken[at].1)
            .map(|at| taken[at].0)
            .collect();
        steps.reverse();
        (steps.len() > 1 || roots.len() > 1)
            .then(|| format!("help: it is at {}", spell(&steps, roots)))
    }

    fn parts_of(&self, value: Value, policy: &impl Policy) -> Vec<(Step, Value)> {
        if let Some(list) = self.get::<List>(value) {
            list.iter()
                .enumerate()
                .map(|(at, &item)| (Step::Index(at), item))
                .collect()
        } else if let Some(dict) = self.get::<Dict>(value) {
            dict.iter()
                .flat_map(|(key, item)| [(Step::Key(key), item), (Step::InKeys, key)])
                .collect()
        } else if let Some(instance) = value.as_instance() {
            let names = instance
                .layout()
                .fields()
                .iter()
                .map(|&name| Step::Field(name));
            names.zip(self.fields(instance).iter().copied()).collect()
        } else if let Some(closure) = value.as_closure() {
            let routine = closure.routine();
            let globals = routine
                .globals
                .iter()
                .filter(|&&global| policy.carries(global));
            let globals =
                globals.filter_map(|&global| Some((Step::Global(global), self.global(global)?)));
            self.captures(closure)
                .iter()
                .map(|&held| (Step::Captured(routine.name), held))
                .chain(globals)
                .collect()
        } else if let Some(&Bound { function, receiver }) = self.get(value) {
            vec![(Step::Receiver, receiver), (Step::Unseen, function)]
        } else {
            value
                .as_cell()
                .map(|cell| (Step::Unseen, cell.get()))
                .into_iter()
                .collect()
        }
    }
}

fn spell(steps: &[Step], roots: &[(String, Value)]) -> String {
    let (mut start, mut parts) = (String::new(), Vec::new());
    for &step in steps {
        let fresh = match step {
            Step::Root(at) => Some(roots[at].0.clone()),
            Step::Global(global) => Some(format!("the global {}", global.name())),
            Step::Captured(function) => Some(format!("(a variable that {function} captures)")),
            _ => None,
        };
        if let Some(fresh) = fresh {
            (start, parts) = (fresh, Vec::new());
        }
        parts.extend(match step {
            Step::Index(at) => Some(format!("[{at}]")),
            Step::Key(key) => Some(format!("[{}]", spell_key(key))),
            Step::InKeys => Some(" (a key)".to_owned()),
            Step::Field(name) => Some(format!(".{name}")),
            Step::Receiver => Some(" (its receiver)".to_owned()),
            _ => None,
        });
    }
    if parts.len() > 2 * SHOWN_STEPS {
        parts.splice(SHOWN_STEPS..parts.len() - SHOWN_STEPS, ["…".to_owned()]);
    }
    start + &parts.concat()
}

fn spell_key(key: Value) -> String {
    let text = key.as_str().map(|text| {
        format!(
            "'{}'",
            text[..text.floor_char_boundary(SHOWN_BYTES)].escape_debug()
        )
    });
    text.or_else(|| key.as_number().map(|number| number.to_string()))
        .unwrap_or_else(|| "…".to_owned())
}
