//! Decides when each call to an exclusive export may run.
//!
//! 1. An object serves one call at a time, in order of arrival.
//! 2. A call may enter an object that is held by a call that it is nested in, since that one is waiting for it.
//! 3. An isolate serves at most `slots` calls at once. A nested call uses the slot of the call that it is within.
//! 4. A call holds neither an object nor a slot until it can have both.
//! 5. A call that would close a cycle of waits among this isolate's objects is refused. A cycle through the objects of
//!    several isolates is reported like any other deadlock, once nothing else can run.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Chain;
use super::exports::ExportId;
use super::reference::CallId;

/// `T` is whatever the caller needs in order to start a call later.
pub struct Claims<T> {
    slots: usize,
    slots_in_use: usize,
    /// The objects that are held or waited for.
    locks: HashMap<ExportId, Lock<T>>,
    /// Objects whose next call has been waiting only for a slot, oldest first.
    wanting_slot: VecDeque<ExportId>,
    holders: HashMap<CallId, Holder>,
    acquisitions: usize,
    contended: usize,
    deadlocks: usize,
}

struct Lock<T> {
    /// Each is nested in the one before.
    holders: Vec<CallId>,
    /// Calls that are nested in some holder, and so need no slot. They go first, as that holder is waiting for them.
    nested: VecDeque<(Chain, T)>,
    /// Calls that need a slot.
    outer: VecDeque<(Chain, T)>,
    wants_slot: bool,
}

/// A call that is running.
struct Holder {
    chain: Chain,
    object: ExportId,
    has_slot: bool,
    /// How many of the calls within it are waiting for each object.
    waits_for: HashMap<ExportId, usize>,
}

pub enum Acquisition<T> {
    Granted(T),
    Queued,
    Deadlock(T),
}

/// The state of an isolate's claims, for a report.
pub struct ClaimsView {
    /// `None` if there is no limit.
    pub slots: Option<usize>,
    pub slots_in_use: usize,
    /// The calls that wait only for a slot.
    pub slot_waiters: Vec<u64>,
    pub objects: Vec<ClaimedObject>,
    pub acquisitions: usize,
    pub contended: usize,
    pub deadlocks: usize,
}

pub struct ClaimedObject {
    pub id: u64,
    pub class_name: String,
    pub holder: u64,
    pub waiters: Vec<u64>,
}

impl<T> Default for Claims<T> {
    fn default() -> Claims<T> {
        Claims {
            slots: usize::MAX,
            slots_in_use: 0,
            locks: HashMap::default(),
            wanting_slot: VecDeque::new(),
            holders: HashMap::default(),
            acquisitions: 0,
            contended: 0,
            deadlocks: 0,
        }
    }
}

impl<T> Default for Lock<T> {
    fn default() -> Lock<T> {
        Lock {
            holders: Vec::new(),
            nested: VecDeque::new(),
            outer: VecDeque::new(),
            wants_slot: false,
        }
    }
}

impl<T> Lock<T> {
    /// Rule 2.
    fn admits_nested(&self, chain: &Chain) -> bool {
        self.holders
            .last()
            .is_none_or(|&holder| chain.is_within(holder))
    }

    fn waiters(&self) -> impl Iterator<Item = CallId> {
        self.nested
            .iter()
            .chain(&self.outer)
            .map(|(chain, _)| chain.id)
    }
}

impl<T> Claims<T> {
    pub fn set_slots(&mut self, slots: usize) {
        self.slots = slots;
    }

    pub fn is_holder(&self, call: CallId) -> bool {
        self.holders.contains_key(&call)
    }

    /// Whether the call is within one that is running here.
    fn is_nested(&self, chain: &Chain) -> bool {
        chain
            .ancestors
            .iter()
            .any(|ancestor| self.holders.contains_key(ancestor))
    }

    /// Each call that is granted, now or later, must be given to `release` when it ends.
    pub fn claim(&mut self, object: ExportId, chain: Chain, call: T) -> Acquisition<T> {
        if self.is_nested(&chain) {
            return self.claim_nested(object, chain, call);
        }
        let lock = self.locks.entry(object).or_default();
        if lock.holders.is_empty() && lock.outer.is_empty() && self.slots_in_use < self.slots {
            self.grant(object, chain, true);
            return Acquisition::Granted(call);
        }
        lock.outer.push_back((chain, call));
        self.contended += 1;
        self.queue_for_slot(object);
        Acquisition::Queued
    }

    fn claim_nested(&mut self, object: ExportId, chain: Chain, call: T) -> Acquisition<T> {
        if self.locks.entry(object).or_default().admits_nested(&chain) {
            self.grant(object, chain, false);
            return Acquisition::Granted(call);
        }
        if self.would_deadlock(object, &chain) {
            self.deadlocks += 1;
            return Acquisition::Deadlock(call);
        }
        for ancestor in &chain.ancestors {
            if let Some(holder) = self.holders.get_mut(ancestor) {
                *holder.waits_for.entry(object).or_default() += 1;
            }
        }
        self.contended += 1;
        self.lock(object).nested.push_back((chain, call));
        Acquisition::Queued
    }

    /// Ends a call, and gives those that may now run.
    pub fn release(&mut self, call: CallId) -> Vec<T> {
        let mut granted = Vec::new();
        let Some(holder) = self.holders.remove(&call) else {
            return granted;
        };
        let object = holder.object;
        self.slots_in_use -= usize::from(holder.has_slot);
        let lock = self.lock(object);
        lock.holders.retain(|&other| other != call);

        let next = lock
            .nested
            .iter()
            .position(|(chain, _)| lock.admits_nested(chain));
        if let Some((chain, call)) = next.and_then(|at| lock.nested.remove(at)) {
            self.stop_waiting(object, &chain);
            self.grant(object, chain, false);
            granted.push(call);
        } else if lock.holders.is_empty() && lock.outer.is_empty() {
            self.locks.remove(&object);
        } else {
            self.queue_for_slot(object);
        }

        while self.slots_in_use < self.slots
            && let Some(object) = self.wanting_slot.pop_front()
        {
            let lock = self.lock(object);
            lock.wants_slot = false;
            // A nested call may have taken the object meanwhile. Its release will queue the object again.
            if lock.holders.is_empty()
                && let Some((chain, call)) = lock.outer.pop_front()
            {
                self.grant(object, chain, true);
                granted.push(call);
            }
        }
        granted
    }

    fn lock(&mut self, object: ExportId) -> &mut Lock<T> {
        self.locks.entry(object).or_default()
    }

    fn queue_for_slot(&mut self, object: ExportId) {
        let lock = self.lock(object);
        if lock.holders.is_empty() && !lock.wants_slot {
            lock.wants_slot = true;
            self.wanting_slot.push_back(object);
        }
    }

    fn grant(&mut self, object: ExportId, chain: Chain, has_slot: bool) {
        self.acquisitions += 1;
        self.slots_in_use += usize::from(has_slot);
        self.lock(object).holders.push(chain.id);
        let id = chain.id;
        let holder = Holder {
            chain,
            object,
            has_slot,
            waits_for: HashMap::default(),
        };
        self.holders.insert(id, holder);
    }

    fn stop_waiting(&mut self, object: ExportId, chain: &Chain) {
        for ancestor in &chain.ancestors {
            if let Some(holder) = self.holders.get_mut(ancestor)
                && let Some(count) = holder.waits_for.get_mut(&object)
            {
                *count -= 1;
                if *count == 0 {
                    holder.waits_for.remove(&object);
                }
            }
        }
    }

    /// Whether the object's holders wait, directly or not, for a call that this one is within.
    fn would_deadlock(&self, object: ExportId, chain: &Chain) -> bool {
        let mut to_visit = self.blockers(object, chain);
        let mut visited = HashSet::default();
        while let Some(call) = to_visit.pop() {
            if chain.is_within(call) {
                return true;
            }
            if visited.insert(call) {
                let holder = &self.holders[&call];
                for &wanted in holder.waits_for.keys() {
                    to_visit.extend(self.blockers(wanted, &holder.chain));
                }
            }
        }
        false
    }

    /// The holders of an object that must end before this call, or one within it, can enter.
    fn blockers(&self, object: ExportId, chain: &Chain) -> Vec<CallId> {
        let mut holders = self.locks[&object].holders.clone();
        holders.retain(|&holder| holder != chain.id && !chain.is_within(holder));
        holders
    }

    pub fn view(&self, class_name: impl Fn(ExportId) -> String) -> ClaimsView {
        let mut objects = Vec::new();
        let mut slot_waiters = Vec::new();
        for (&id, lock) in &self.locks {
            match lock.holders.first() {
                Some(&holder) => objects.push(ClaimedObject {
                    id,
                    class_name: class_name(id),
                    holder,
                    waiters: lock.waiters().collect(),
                }),
                None => slot_waiters.extend(lock.waiters()),
            }
        }
        objects.sort_by_key(|object| object.id);
        slot_waiters.sort_unstable();
        ClaimsView {
            slots: Some(self.slots).filter(|&slots| slots < usize::MAX),
            slots_in_use: self.slots_in_use,
            slot_waiters,
            objects,
            acquisitions: self.acquisitions,
            contended: self.contended,
            deadlocks: self.deadlocks,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random calls, each of which waits for those that it makes. Every one must end, and none may break a rule.
    #[test]
    fn random_calls_keep_the_rules_and_all_end() {
        let mut deadlocks = 0;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let slots = random.usize(1..4);
            let mut claims = Claims::default();
            claims.set_slots(slots);
            let mut running: Vec<(Chain, ExportId)> = Vec::new();
            let mut unfinished: Vec<Chain> = Vec::new();
            let mut calls_left = 40;
            while calls_left > 0 || !unfinished.is_empty() {
                let mut granted = Vec::new();
                let can_end: Vec<usize> = (0..running.len())
                    .filter(|&at| !unfinished.iter().any(|it| it.is_within(running[at].0.id)))
                    .collect();
                assert!(
                    unfinished.is_empty() || !can_end.is_empty(),
                    "seed {seed} hangs"
                );
                if calls_left > 0 && (can_end.is_empty() || random.u8(..3) > 0) {
                    calls_left -= 1;
                    let parent = random.choice(&running).filter(|_| random.bool());
                    let chain = parent.map_or_else(Chain::new, |(parent, _)| parent.nested());
                    let object = random.u64(..4);
                    unfinished.push(chain.clone());
                    match claims.claim(object, chain.clone(), (chain, object)) {
                        Acquisition::Granted(call) => granted.push(call),
                        Acquisition::Queued => {}
                        Acquisition::Deadlock(_) => {
                            deadlocks += 1;
                            unfinished.pop();
                        }
                    }
                } else {
                    let (ended, _) = running.remove(random.choice(can_end).unwrap());
                    unfinished.retain(|chain| chain.id != ended.id);
                    granted = claims.release(ended.id);
                }
                for (chain, object) in granted {
                    let mut inside = running.iter().filter(|(_, held)| *held == object);
                    assert!(inside.all(|(holder, _)| chain.is_within(holder.id)));
                    running.push((chain, object));
                }
                let outer = running
                    .iter()
                    .filter(|(chain, _)| chain.ancestors.is_empty());
                assert!(outer.count() <= slots);
            }
            assert!(claims.locks.is_empty() && claims.holders.is_empty());
        }
        assert!(deadlocks > 0);
    }
}
