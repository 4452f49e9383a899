//! Runs an isolate's tasks on the pool, and keeps its VM for the next isolate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::roster::{Entry, Identity};
use super::tenure::Tenure;
use super::{Dialect, Handle, Work, admission, spares};
use crate::lane::Arrivals;
use crate::object;
use crate::pool::{self, Job, Rest, Time, Turn, Wakeup};
use crate::task::{Ending, Pause};
use crate::vm::{Native, Place, Vm};

/// A heap that has grown this much is collected, and its pages returned, once it has waited `TRIM_DELAY`.
const TRIM_BYTES: usize = 4 << 20;
/// How much garbage a spare heap may keep. There are dozens, and each would otherwise creep up to `TRIM_BYTES`.
const SPARE_BYTES: usize = 128 << 10;
const TRIM_DELAY: Duration = Duration::from_secs(1);

/// The running isolate's own particulars.
#[derive(Default)]
pub struct Own {
    pub work: Option<Box<dyn Work>>,
    /// Its handle, if it went through `admission`.
    pub admitted: Option<Arc<Handle>>,
    pub(super) tenure: Tenure,
    pub number: u32,
    entry: Option<Entry>,
}

object!(Own);

struct Isolate {
    dialect: &'static Dialect,
    handle: Arc<Handle>,
    /// Whether it went through `admission`.
    admitted: bool,
    /// The work waits here until the first run, and is then in the VM.
    work: Option<Box<dyn Work>>,
    vm: Option<Box<Vm>>,
    trim_at: Option<Time>,
    number: u32,
    enrolled: bool,
}

/// The main isolate's is zero.
pub(super) fn next_number() -> u32 {
    static STARTED: AtomicU32 = AtomicU32::new(1);
    STARTED.fetch_add(1, Ordering::Relaxed)
}

pub fn start(dialect: &'static Dialect, work: Box<dyn Work>, handle: Arc<Handle>, admitted: bool) {
    let (work, number) = (Some(work), next_number());
    pool::spawn(Box::new(Isolate {
        dialect,
        handle,
        admitted,
        work,
        vm: None,
        trim_at: None,
        number,
        enrolled: false,
    }));
}

/// Starts a main isolate on a pool that is running already.
pub fn spawn_main(dialect: &'static Dialect, work: Box<dyn Work>) -> Arc<Handle> {
    let handle = Arc::new(Handle::default());
    pool::spawn(main_job(dialect, work, handle.clone()));
    handle
}

pub fn main_job(
    dialect: &'static Dialect,
    work: Box<dyn Work>,
    handle: Arc<Handle>,
) -> Box<dyn Job> {
    Box::new(Isolate {
        dialect,
        handle,
        admitted: false,
        work: Some(work),
        vm: None,
        trim_at: None,
        number: 0,
        enrolled: false,
    })
}

static START: Native = Native::new("start", 0, |vm, _| {
    let mut work = vm
        .state::<Own>()
        .work
        .take()
        .expect("an isolate starts with its work");
    let outcome = work.start(vm);
    vm.state::<Own>().work = Some(work);
    outcome
});

impl Isolate {
    fn boot(&mut self) -> Box<Vm> {
        // A program that embeds the runtime may have many main isolates, in more than one language.
        let language = self.dialect.language;
        let spare = spares::take().filter(|vm| {
            self.number != 0 && std::ptr::eq(vm.language().classes(), language.classes())
        });
        let mut vm = spare.unwrap_or_else(|| Box::new(Vm::with_scheduler(language)));
        *vm.state() = Own {
            work: self.work.take(),
            admitted: self.admitted.then(|| self.handle.clone()),
            tenure: Tenure::default(),
            number: self.number,
            entry: None,
        };
        vm.begin_tasks(
            self.dialect.manners,
            self.handle.doorbell.clone(),
            START.value(),
        );
        if self.number == 0 {
            self.enrol(&mut vm);
        }
        vm
    }

    /// `worked` is whether any task has run since the isolate was last idle.
    fn idle(&mut self, vm: &mut Vm, worked: bool) -> Rest {
        let give_up_at = match self.admitted {
            true => vm.state::<Own>().tenure.on_wait(&self.handle.claim),
            false => None,
        };
        if vm.wants_collection_at_rest() {
            vm.collect_at_rest();
        }
        if worked {
            self.trim_at = (vm.growth() >= TRIM_BYTES).then(|| Time::now() + TRIM_DELAY);
        } else if self.trim_at.take_if(|at| *at <= Time::now()).is_some() {
            vm.collect_everything();
            pool::release_memory();
        }
        // A deadline must stay firm, or the pool might think that nothing can ever run again.
        let deadline = vm.next_deadline();
        if deadline.is_none() {
            vm.finish_hosting_if_unreachable();
        }
        let at = [deadline, self.trim_at, give_up_at]
            .into_iter()
            .flatten()
            .min();
        Rest::Idle(at.map(|at| Wakeup {
            at,
            weak: deadline.is_none(),
        }))
    }

    #[cold]
    fn give_notice(&self, identity: &Identity, report: &str) {
        let noun = self.dialect.language.vocabulary().isolate;
        self.handle.give_notice(|| identity.notice(noun, report));
    }

    #[inline(always)]
    fn enrol(&mut self, vm: &mut Vm) {
        if !self.enrolled {
            std::hint::cold_path();
            self.handle.doorbell.job();
            let entry = Entry::new(self.number, &self.handle);
            (vm.state::<Own>().entry, self.enrolled) = (Some(entry), true);
        }
    }

    fn end(&mut self, mut vm: Box<Vm>, ending: Ending) {
        let mut notes = String::new();
        // The notice comes first, as `finish` may tell others of the end, and they may exit at once.
        if let Err(record) = ending
            && self.number != 0
            && vm.is_failure(record)
        {
            let identity = vm.identity();
            self.give_notice(&identity, &vm.report(record));
            let spawned = identity.origin.spawned.and_then(Place::frame);
            let spawned = spawned.map_or(String::new(), |frame| format!("  spawned at {frame}\n"));
            notes = vm.sequel(record) + &spawned + &vm.hint(record);
        }
        let work = vm.state::<Own>().work.take();
        let work = work.expect("`START` put the work back");
        let has_notice = ending.is_err_and(|record| vm.is_failure(record));
        let origin = (!has_notice).then(|| work.origin());
        let mut report = work.finish(&mut vm, ending);
        *vm.state() = Own::default();
        if let Err(failure) = &mut report {
            failure.notes += &notes;
        }
        if let (Some(origin), Err(failure)) = (origin, &report)
            && failure.needs_warning()
        {
            let number = self.number;
            self.give_notice(&Identity { number, origin }, &failure.text);
        }
        vm.end_tasks();
        let has_imports = vm.end_links();
        if vm.growth() >= TRIM_BYTES || vm.is_over_quota() {
            drop(vm);
            pool::spawn(Box::new(Release(Time::now() + TRIM_DELAY)));
        } else if self.number != 0 && !vm.classes.built_in_changed && !vm.is_pinned() {
            Arrivals::forget(&mut vm);
            if !self.dialect.keeps_globals {
                vm.clear_globals();
            }
            (self.dialect.reset)(&mut vm);
            if has_imports || vm.growth() >= SPARE_BYTES || vm.is_major_collection_requested() {
                vm.collect_everything();
            }
            spares::keep(vm);
        }
        if self.admitted {
            admission::leave(&self.handle, report);
        } else {
            self.handle.report.set(report);
        }
    }
}

impl Job for Isolate {
    fn run(&mut self, turn: &mut Turn) -> Rest {
        let mut vm = self.vm.take().unwrap_or_else(|| self.boot());
        let mut worked = false;
        let rest = loop {
            let pause = vm.run_tasks();
            let is_spinning = self.admitted
                && matches!(pause, Pause::Busy | Pause::Yield)
                && vm.state::<Own>().tenure.on_out_of_fuel(&self.handle.claim);
            match pause {
                Pause::Busy if is_spinning || turn.is_over() => break Rest::Yield,
                Pause::Busy => {
                    worked = true;
                    self.enrol(&mut vm);
                }
                Pause::Yield => break Rest::Yield,
                Pause::Idle { worked: lately } => break self.idle(&mut vm, worked || lately),
                Pause::Ended(ending) => {
                    self.end(vm, ending);
                    return Rest::Done;
                }
            }
        };
        self.enrol(&mut vm);
        self.vm = Some(vm);
        rest
    }

    fn is_pinned(&self) -> bool {
        self.vm.as_ref().is_some_and(|vm| vm.is_pinned())
    }
}

/// Returns a large isolate's memory to the system, once others have had a chance to reuse it.
struct Release(Time);

impl Job for Release {
    fn run(&mut self, _: &mut Turn) -> Rest {
        if Time::now() < self.0 {
            return Rest::Idle(Some(Wakeup {
                at: self.0,
                weak: true,
            }));
        }
        pool::release_memory();
        Rest::Done
    }
}
