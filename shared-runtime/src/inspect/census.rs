//! Gathers every isolate's account of its tasks. Only an isolate may look in its own heap, so each is asked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::listing::{Account, Listing};
use crate::io::output;
use crate::isolate::{Handle, admission, roster};
use crate::task::ON_ROLL_CALL;
use crate::vm::{Vm, Vocabulary};

/// How long a dump waits for an isolate that is inside a native.
const PATIENCE: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// By isolate number.
static ANSWERS: Mutex<BTreeMap<u32, Account>> = Mutex::new(BTreeMap::new());
/// Held from a dump's question until it is printed.
static DUMPING: Mutex<()> = Mutex::new(());

struct Census(Vec<(u32, Arc<Handle>)>);

impl Census {
    fn begin() -> Census {
        ON_ROLL_CALL.get_or_init(|| answer);
        ANSWERS.lock().clear();
        Census(roster::call_roll())
    }

    /// How many of those that were asked have neither answered nor ended.
    fn silent(&self) -> usize {
        let answers = ANSWERS.lock();
        self.0
            .iter()
            .filter(|(number, it)| !answers.contains_key(number) && it.report().is_none())
            .count()
    }

    fn listing(&self, words: Vocabulary) -> Listing {
        let mut answers = ANSWERS.lock();
        let accounts = self.0.iter().filter_map(|(number, handle)| {
            Some(Account {
                joiners: handle.joiners(),
                ..answers.remove(number)?
            })
        });
        Listing::new(accounts.collect(), words)
    }
}

fn answer(vm: &mut Vm) {
    let account = Account {
        identity: vm.identity(),
        tasks: vm.view_tasks(),
        joiners: Vec::new(),
    };
    ANSWERS.lock().insert(account.identity.number, account);
}

/// For a pool that has stalled. The first call wakes the isolates to answer, so the pool stalls again once they
/// have. The second gives the listing.
pub fn explain_stall(words: Vocabulary) -> Option<String> {
    static ASKED: Mutex<Option<Census>> = Mutex::new(None);
    let (mut asked, _dumping) = (ASKED.lock(), DUMPING.try_lock()?);
    match asked.take().filter(|census| census.silent() == 0) {
        Some(census) => Some(census.listing(words).to_string()),
        None => asked.replace(Census::begin()).and(None),
    }
}

/// Lists a running program's tasks on standard error. The caller may be a pool thread, so another does the waiting.
pub fn dump(words: Vocabulary) {
    let started = std::thread::Builder::new()
        .name("dump".into())
        .spawn(move || {
            let _dumping = DUMPING.lock();
            let (census, start) = (Census::begin(), Instant::now());
            while census.silent() > 0 && start.elapsed() < PATIENCE {
                std::thread::sleep(LOOK_EVERY);
            }
            let others = [
                (census.silent(), "busy in a long library call"),
                (admission::counts().queued, "yet to start"),
            ];
            let mut text = format!(
                "{}s of process {}:\n{}",
                words.task,
                std::process::id(),
                census.listing(words)
            );
            for (count, state) in others.into_iter().filter(|&(count, _)| count > 0) {
                text += &format!(
                    "  {count} {}{} {state}\n",
                    words.isolate,
                    if count == 1 { " is" } else { "s are" }
                );
            }
            output::print_error(text);
        });
    if let Err(error) = started {
        output::print_error(format!(
            "warning: cannot list the {}s: {error}\n",
            words.task
        ));
    }
}
