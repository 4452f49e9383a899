//! The flags for finding concurrency bugs, which every command line has.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, Command, FromArgMatches, value_parser};

use super::{explore, fail};
use crate::inspect::trace;
use crate::{code, pool};

const SEED_VARIABLE: &str = "BRAID_SEED";
const VIRTUAL_TIME_VARIABLE: &str = "BRAID_VIRTUAL_TIME";

#[derive(Args, Default)]
#[command(next_help_heading = "Finding concurrency bugs")]
pub struct Debugging {
    /// Shuffle the order of tasks, timers and isolates, in the same way for the same N [env: BRAID_SEED]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Tie the clock to the work done, and skip ahead whenever everything is asleep [env: BRAID_VIRTUAL_TIME]
    #[arg(long)]
    virtual_time: bool,
    /// Try N seeds on virtual time, and say how to replay the first that fails
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    explore: Option<u64>,
    /// Write what each task does to FILE, as a trace for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Debugging {
    /// Takes these flags out of the arguments of a bundled program, such as a test runner, that parses the rest.
    pub fn take_from(&mut self, words: &mut Vec<String>) {
        let command = Debugging::augment_args(Command::new("test").no_binary_name(true));
        let (mut own, mut given) = (Vec::new(), std::mem::take(words).into_iter());
        while let Some(word) = given.next() {
            let name = word.strip_prefix("--").and_then(|flag| flag.split('=').next());
            match command.get_arguments().find(|flag| name.is_some() && flag.get_long() == name) {
                Some(flag) if flag.get_action().takes_values() && !word.contains('=') => {
                    own.extend([word].into_iter().chain(given.next()));
                }
                Some(_) => own.push(word),
                None => words.push(word),
            }
        }
        let late =
            Debugging::from_arg_matches(&command.get_matches_from(own)).unwrap_or_else(|error| error.exit());
        *self = Debugging {
            seed: late.seed.or(self.seed),
            virtual_time: late.virtual_time || self.virtual_time,
            explore: late.explore.or(self.explore),
            trace: late.trace.or(self.trace.take()),
        };
    }

    pub fn explores(&self) -> bool {
        self.explore.is_some()
    }

    /// Call it first of all, while there is one thread. With `--explore` it never returns.
    pub fn apply(self) {
        let seed = self.seed.or_else(seed_from_environment);
        let virtual_time =
            self.virtual_time || variable(VIRTUAL_TIME_VARIABLE).is_some_and(|value| value != "0");
        if let Some(count) = self.explore {
            let given = [("--seed", self.seed.is_some()), ("--virtual-time", self.virtual_time)];
            explore::run(seed.unwrap_or(1), count, given.iter().filter(|flag| flag.1).map(|flag| flag.0));
        }
        if let Some(seed) = seed {
            bequeath(SEED_VARIABLE, &seed.to_string());
            code::stop_before_calls();
            fastrand::seed(seed);
        }
        if virtual_time {
            bequeath(VIRTUAL_TIME_VARIABLE, "1");
        }
        if seed.is_some() || virtual_time {
            pool::simulate(seed, virtual_time);
        }
        if let Some(path) = self.trace {
            trace::start(&path).unwrap_or_else(|error| {
                fail(&format!("error: cannot write a trace to {}: {error}", path.display()))
            });
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn seed_from_environment() -> Option<u64> {
    let text = variable(SEED_VARIABLE)?;
    let complaint =
        |_| format!("{SEED_VARIABLE} must be a whole number from 0 to {}, not '{text}'\n", u64::MAX);
    Some(
        text.parse()
            .unwrap_or_else(|error| clap::Error::raw(ErrorKind::InvalidValue, complaint(error)).exit()),
    )
}

/// Passes a flag on to child processes, such as workers and test files.
#[allow(unsafe_code)]
fn bequeath(name: &str, value: &str) {
    // SAFETY: `apply` runs before any other thread has started.
    unsafe { std::env::set_var(name, value) }
}
